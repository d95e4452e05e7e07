# Three nodes, of which one runs the job. They share a host, so this is for trying Doyen out.
name: doyen

x-node: &node
  build:
    context: ../..
    dockerfile: packaging/container/Dockerfile
  command:
    - run
    - --peers=a,b,c
    - --key-file=/run/secrets/key
    - --
    - sh
    - -c
    - while echo "working with token $$DOYEN_TOKEN"; do sleep 1; done
  secrets: [key]
  restart: unless-stopped
  # Above stop-timeout, so that Docker does not kill a node while its job drains.
  stop_grace_period: 60s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  a:
    <<: *node
    hostname: a
    volumes: ["a:/var/lib/doyen"]
  b:
    <<: *node
    hostname: b
    volumes: ["b:/var/lib/doyen"]
  c:
    <<: *node
    hostname: c
    volumes: ["c:/var/lib/doyen"]

volumes:
  a:
  b:
  c:

secrets:
  key:
    file: doyen.key
