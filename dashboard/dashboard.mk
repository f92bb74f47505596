# The dashboard's targets.
#
#   dashboard       builds dashboard/dist, which a checkout's `pqdns serve` serves. A wheel and the
#                   platform image build their own.
#   lint-dashboard  generates the client's types from api/openapi.json, then runs tsc, ESLint and
#                   Prettier. The types are not committed, so they cannot go stale.
#   test-dashboard  runs Playwright in Chromium, against a real service and real cells.
#
# `npm --prefix dashboard run dev` reloads as you edit, and uses a `pqdns serve` on port 8000.
#
# Vite, React Router and Playwright are held at versions that run on Debian 12's Node.js 18.
# openapi-fetch is held at 0.15, since 0.17 turns the schema's tuples into arrays. Vite is among the
# `dependencies`, so that a build can leave out the linters and test tools.
NPM := npm --prefix dashboard --silent
PAGES := dashboard/index.html dashboard/vite.config.ts dashboard/tsconfig.json \
	$(filter-out %.d.ts,$(shell find dashboard/src))

.PHONY: dashboard lint-dashboard test-dashboard

dashboard/node_modules/.stamp: dashboard/package.json dashboard/package-lock.json
	npm --prefix dashboard ci --loglevel error
	@touch $@

dashboard/dist/index.html: dashboard/node_modules/.stamp $(PAGES)
	$(NPM) run build

dashboard: packages dashboard/dist/index.html

setup: dashboard

lint: lint-dashboard

lint-dashboard: packages dashboard/node_modules/.stamp
	$(NPM) run lint

test-dashboard: setup
	$(NPM) test
