# Three NATS servers, PostgreSQL and two of each service, with TLS throughout. In this folder:
#
#   writ cluster init keys
#   mkdir -p data/nats-0 data/nats-1 data/nats-2 data/database
#   echo "OWNER=$(id -u):$(id -g)" > .env
#   docker compose up --build
#
# The containers run as you, who must not be root, so that the keys stay readable by you alone.
name: writ

x-confined: &confined
  user: ${OWNER:?write OWNER=uid:gid in .env}
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-nats: &nats
  <<: *confined
  image: nats:2.15.3-alpine
  read_only: true
  working_dir: /run/secrets
  secrets: [nats.conf, nats.pem, nats.key, ca.pem]

x-writ: &writ
  <<: *confined
  image: writ
  pull_policy: never
  read_only: true
  working_dir: /run/secrets
  depends_on: [nats-0, nats-1, nats-2, database]
  stop_grace_period: 30s
  scale: 2
  environment:
    WRIT_BUS: tls://nats-0:4222,tls://nats-1:4222,tls://nats-2:4222
    WRIT_BUS_SECRET: "@bus.secret"
    WRIT_TLS_CA: ca.pem
    WRIT_TLS_CERT: writ.pem
    WRIT_TLS_KEY: writ.key
    WRIT_MONITOR: ":7421"
    WRIT_DATABASE: postgres://writ@database/writ?sslmode=verify-full&sslrootcert=ca.pem&passfile=database.pgpass
  secrets: [bus.secret, ca.pem, writ.pem, writ.key]

services:
  nats-0:
    <<: *nats
    command: [--config, nats.conf, --name, nats-0, --store_dir, /data]
    volumes: [./data/nats-0:/data]
    ports: ["127.0.0.1:4222:4222"]
  nats-1:
    <<: *nats
    command: [--config, nats.conf, --name, nats-1, --store_dir, /data]
    volumes: [./data/nats-1:/data]
    ports: ["127.0.0.1:4223:4222"]
  nats-2:
    <<: *nats
    command: [--config, nats.conf, --name, nats-2, --store_dir, /data]
    volumes: [./data/nats-2:/data]
    ports: ["127.0.0.1:4224:4222"]

  database:
    <<: *confined
    image: postgres:15
    command: [postgres, -c, ssl=on, -c, ssl_cert_file=/run/secrets/database.pem, -c, ssl_key_file=/run/secrets/database.key]
    environment:
      POSTGRES_USER: writ
      POSTGRES_PASSWORD_FILE: /run/secrets/database.password
    secrets: [database.password, database.pem, database.key]
    volumes: [./data/database:/var/lib/postgresql/data]

  audit:
    <<: *writ
    command: [serve, audit, --audit-key, "@audit.secret"]
    secrets: [bus.secret, ca.pem, writ.pem, writ.key, database.pgpass, audit.secret]
  policy:
    <<: *writ
    command: [serve, policy]
    secrets: [bus.secret, ca.pem, writ.pem, writ.key, database.pgpass]
  issuer:
    <<: *writ
    command: [serve, issuer, --admin-token, "@admin.token"]
    secrets: [bus.secret, ca.pem, writ.pem, writ.key, database.pgpass, admin.token]
  verifier:
    <<: *writ
    command: [serve, verifier]
  gateway:
    <<: *writ
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [serve, gateway, --http, ":7420"]
    ports: ["127.0.0.1:7420-7421:7420"]

secrets:
  admin.token: {file: keys/admin.token}
  audit.secret: {file: keys/audit.secret}
  bus.secret: {file: keys/bus.secret}
  ca.pem: {file: keys/ca.pem}
  database.key: {file: keys/database.key}
  database.password: {file: keys/database.password}
  database.pem: {file: keys/database.pem}
  database.pgpass: {file: keys/database.pgpass}
  nats.conf: {file: keys/nats.conf}
  nats.key: {file: keys/nats.key}
  nats.pem: {file: keys/nats.pem}
  writ.key: {file: keys/writ.key}
  writ.pem: {file: keys/writ.pem}
