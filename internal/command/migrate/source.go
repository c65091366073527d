// Package migrate holds the commands that compare manifests with a broker: plan and import.
package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"dlxoperator.dev/dlx-operator/internal/broker"
	"dlxoperator.dev/dlx-operator/internal/command"
	"dlxoperator.dev/dlx-operator/internal/input"
	"dlxoperator.dev/dlx-operator/internal/live"
	"dlxoperator.dev/dlx-operator/internal/reach"
	"dlxoperator.dev/dlx-operator/internal/verdict"
)

// The credentials for --broker. No flag takes them, as a process list would show it.
const (
	usernameVariable = "RABBITMQ_USERNAME"
	passwordVariable = "RABBITMQ_PASSWORD"
)

// access holds the flags that say where the broker is: behind a Secret of the cluster, or at a URL.
type access struct {
	reach.Flags
	url, caFile string
}

func (a *access) addTo(cmd *cobra.Command) {
	a.AddTo(cmd)
	_ = cmd.Flags().MarkHidden("amqp-url") // These commands touch no message.
	cmd.Flags().StringVar(&a.url, "broker", "",
		"Use no cluster, but this management URL, with $"+usernameVariable+" and $"+passwordVariable)
	cmd.Flags().StringVar(&a.caFile, "broker-ca", "", "File with the CA certificate of --broker")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return command.CannotRun(err) })
}

// asFlags rewords an error about a Secret for those who gave flags instead.
var asFlags = strings.NewReplacer(
	"it needs the keys username and password: add them", "it needs credentials: set "+usernameVariable+" and "+passwordVariable,
	"the Secret's uri", "--broker", "key uri", "it", "host in uri", "host in --broker",
	"the Secret's ca.crt", "--broker-ca", "key ca.crt", "--broker-ca", "correct the Secret", "correct the credentials",
)

// direct connects to --broker.
func (a *access) direct(ctx context.Context) (*broker.Client, broker.Identity, error) {
	data := map[string][]byte{"uri": []byte(a.url), "username": []byte(os.Getenv(usernameVariable)), "password": []byte(os.Getenv(passwordVariable))}
	if a.caFile != "" {
		var err error
		if data["ca.crt"], err = os.ReadFile(a.caFile); err != nil {
			return nil, broker.Identity{}, fmt.Errorf("--broker-ca: %w", err)
		}
	}
	connection, err := broker.ConnectionFrom(data)
	if err != nil {
		return nil, broker.Identity{}, errors.New("--broker: " + asFlags.Replace(err.Error()))
	}
	client := broker.NewClient(connection, broker.Options{})
	identity, err := client.Identify(ctx)
	if err != nil {
		client.Close()
		return nil, identity, fmt.Errorf("broker %s: %s", connection.URL.Host, asFlags.Replace(err.Error()))
	}
	return client, identity, nil
}

// exported returns the state of one vhost of the definitions files, or nil if they have none of that name.
func exported(exports []*input.Export, vhost string) *live.State {
	for _, export := range exports {
		if export.Vhost == vhost || export.Unnamed && len(exports) == 1 {
			t := export.Topology
			t.Vhost = cmp.Or(vhost, t.Vhost)
			verdict.RestoreInternalExchanges(&t)
			return verdict.Exported(&t)
		}
	}
	return nil
}

func vhostsOf(exports []*input.Export) []string {
	names := make([]string, len(exports))
	for i, export := range exports {
		names[i] = export.Vhost
	}
	return names
}

// warnAbout prints the slips in the files that stop nothing.
func warnAbout(cmd *cobra.Command, in *input.Input) {
	for _, problem := range in.Problems {
		if problem.Kind != input.Unreadable && problem.Kind != input.Invalid {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", command.Printable(problem.Error()))
		}
	}
}

// failure gives an error exit code 2 and a printable text, unless it has a code already.
func failure(err error) error {
	if _, coded := errors.AsType[*command.ExitError](err); err == nil || coded {
		return err
	}
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		lines[i] = command.Printable(line)
	}
	return command.CannotRun(errors.New(strings.Join(lines, "\n")))
}
