# docker compose up                          one service on SQLite, at 127.0.0.1:8000
# docker compose --profile cluster up proxy  two replicas on PostgreSQL, at 127.0.0.1:8080;
#                                            needs ZSCALE_ADMIN_KEY and POSTGRES_PASSWORD

x-server: &server
  build: .
  restart: unless-stopped
  stop_grace_period: 30s # longer than ZSCALE_SHUTDOWN_SECONDS
  init: true # reaps the job processes of a worker that was killed
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *server
  profiles: [cluster]
  networks: [cluster]
  depends_on:
    postgres: { condition: service_healthy }
  environment:
    ZSCALE_DATABASE: postgresql://zscale@postgres/zscale
    ZSCALE_ADMIN_KEY: ${ZSCALE_ADMIN_KEY:-}
    PGPASSWORD: ${POSTGRES_PASSWORD:-} # outside the URL, it needs no escaping
  # Checked at start, because Compose would demand a required variable of every profile.
  entrypoint:
    - sh
    - -c
    - |
      : "$${ZSCALE_ADMIN_KEY:?the cluster needs ZSCALE_ADMIN_KEY}"
      : "$${PGPASSWORD:?the cluster needs POSTGRES_PASSWORD}"
      exec zscale "$$@"
    - zscale
  command: [serve]

services:
  zscale:
    <<: *server
    environment:
      ZSCALE_ALLOW_ANONYMOUS: "true" # safe only while the port is published on loopback
      ZSCALE_ALLOWED_HOSTS: ${ZSCALE_ALLOWED_HOSTS:-} # only needed for names with a dot
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  replica-1:
    <<: *replica
    volumes: ["spool-1:/data"]

  replica-2:
    <<: *replica
    volumes: ["spool-2:/data"]

  postgres:
    image: postgres:17
    profiles: [cluster]
    networks: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: zscale
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # the image creates no database without one
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, as the temporary server that sets up a new database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=zscale]
      interval: 2s
      retries: 30

  proxy:
    image: haproxy:3.2
    profiles: [cluster]
    networks: [cluster]
    restart: unless-stopped
    depends_on:
      replica-1: { condition: service_healthy }
      replica-2: { condition: service_healthy }
    ports: ["127.0.0.1:8080:8080"]
    configs:
      - { source: proxy, target: /usr/local/etc/haproxy/haproxy.cfg }

configs:
  proxy:
    # HAProxy streams bodies of any size, and passes Host on as it came.
    content: |
      global
        maxconn 2000

      resolvers containers
        parse-resolv-conf

      defaults
        mode http
        timeout connect 5s
        timeout check 10s
        timeout http-request 30s  # for the headers only
        timeout http-keep-alive 60s
        # These two count silence. The service itself ends a stalled upload, and says why.
        timeout client 24h
        timeout server 24h
        # A request goes to the other replica only if it was never sent.
        retries 3
        option redispatch 1

      listen zscale
        bind :8080
        balance leastconn
        # Not /readyz: without the database, pinned versions still work.
        option httpchk GET /healthz
        default-server check resolvers containers init-addr libc,none
        server replica-1 replica-1:8000
        server replica-2 replica-2:8000

networks:
  cluster:

volumes:
  data:
  postgres:
  spool-1:
  spool-2:
