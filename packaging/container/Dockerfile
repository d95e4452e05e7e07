# From the repository's root: docker build -f packaging/container/Dockerfile -t doyen .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package doyen-cli

FROM debian:bookworm-slim
COPY --from=build /source/target/release/doyen /usr/local/bin/doyen
RUN useradd --system --uid 7370 --user-group --home-dir /var/lib/doyen doyen \
    && install -d -o doyen -g doyen -m 0700 /var/lib/doyen
# A number, so that Kubernetes can tell that it is not root.
USER 7370:7370
ENV DOYEN_STATE_DIR=/var/lib/doyen/node
VOLUME /var/lib/doyen
EXPOSE 7370/udp
ENTRYPOINT ["doyen"]
CMD ["serve"]
