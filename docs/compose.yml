# From a clone, after `everyline setup`: docker compose -f docs/compose.yml up -d --build
name: everyline

services:
  everyline:
    build: ..
    command: [serve]
    env_file: ${EVERYLINE_ENV_FILE:-${EVERYLINE_DATA_DIR:-${XDG_DATA_HOME:-${HOME}/.local/share}/everyline}/app.env}
    # These win over the file, whose values may be meant for a server outside the container.
    environment:
      EVERYLINE_DATA_DIR: /data
      EVERYLINE_LISTEN: ":8080"
      REDIS_URL: redis://redis:6379
    # Plain HTTP, for a proxy or a tunnel on this host that adds TLS.
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["data:/data"]
    depends_on:
      redis: {condition: service_healthy}
    stop_grace_period: 60s
    restart: unless-stopped

  # The ledger: every write is synced before it is acknowledged, and nothing is evicted. It publishes no port.
  redis:
    image: redis:7
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["ledger:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  data:
  ledger:
