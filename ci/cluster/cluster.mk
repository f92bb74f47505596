# The Kubernetes targets. docs/development.md explains them.
SCRIPTS += images/apt-install images/build images/iptables ci/cluster/common.sh ci/cluster/node/node.sh \
	$(shell find ci/cluster -type f -perm -u+x)

.PHONY: images test-cluster test-chaos lint-charts

# make images KIND=CLUSTER, or make images REGISTRY=HOST/PATH
RESOLVERS ?= unbound powerdns
images:
	RESOLVERS='$(RESOLVERS)' images/build

CHAOS_TESTS := testbed/tests/cluster/test_chaos_cells.py

test-cluster: setup
	ci/cluster/test testbed/tests/cluster --ignore $(CHAOS_TESTS)

test-chaos: setup
	ci/cluster/test --capture=no $(CHAOS_TESTS)

lint: lint-charts

lint-charts:
	ci/cluster/lint-charts
