name: KurrentDB

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suite:
    name: Suite, with the log in ${{ matrix.log }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { log: PostgreSQL, store: '' }
          - { log: KurrentDB, store: eventstore }
    services:
      kurrentdb:
        image: kurrentplatform/kurrentdb:26.0.3
        env:
          KURRENTDB_INSECURE: 'true'
          KURRENTDB_CLUSTER_SIZE: '1'
          KURRENTDB_RUN_PROJECTIONS: None
          KURRENTDB_TELEMETRY_OPTOUT: 'true'
        ports: ['127.0.0.1:2113:2113']
        options: >-
          --health-cmd "curl --fail --silent http://localhost:2113/health/live"
          --health-interval 5s --health-timeout 5s --health-retries 24
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: actions/setup-node@v7
        with: { node-version: 26, cache: npm }
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends pgbouncer
      # With CI set, the tests on public data sets fail without those sets, which a runner does not have.
      - run: env -u CI npm test
        env:
          GATEBOOK_TEST_EVENTSTORE_URL: esdb://127.0.0.1:2113?tls=false
          GATEBOOK_TEST_STORE: ${{ matrix.store }}

  compose:
    name: Start ${{ matrix.file }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        file: [docker-compose.yml, docker-compose.cluster.yml]
    env:
      COMPOSE_FILE: ${{ matrix.file }}
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - name: Make passwords
        run: |
          grep '_PASSWORD=$' .env.example | while read -r name; do echo "$name$(openssl rand -hex 32)"; done > .env
      - run: docker compose up --build --wait gatebook
      - name: Append and verify
        run: |
          echo '{"type":"gate.blocked","data":{"gate":"smoke","task":"smoke:1","reason":"A test"}}' |
            docker compose exec -T gatebook sh -c 'cat > /tmp/events.jsonl && gatebook import /tmp/events.jsonl'
          docker compose exec -T gatebook gatebook verify
      - name: Verify in new containers
        run: |
          docker compose down
          docker compose up --wait gatebook
          docker compose exec -T gatebook gatebook verify
      - if: failure()
        run: docker compose logs
