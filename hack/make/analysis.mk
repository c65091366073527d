TOPOLOGIES ?= 1000
SEED ?= 1

.PHONY: test-differential
test-differential: tools ## Compare the analyser with a real broker on random topologies (TOPOLOGIES=1000, SEED=1)
	go test -count=1 -timeout=2h -v ./test/differential -topologies=$(TOPOLOGIES) -simulated=$$((50 * $(TOPOLOGIES))) -seed=$(SEED)

.PHONY: bench-analysis
bench-analysis: ## Time check on 10,000 and 100,000 queues in many shapes (Linux; SHAPES=ring)
	go test -run='^$$' -bench='Check/$(SHAPES)' -benchtime=3x -timeout=1h ./internal/analysis
