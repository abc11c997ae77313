FROM golang:1.26-bookworm AS build
# A cached image may be older than the toolchain that go.mod names for its security fixes.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /everyline ./cmd/everyline

# tini reaps what git and the sandbox leave behind.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home everyline \
    && install -d -o everyline -g everyline -m 700 /data
COPY --from=build /everyline /usr/local/bin/everyline
USER everyline
ENV EVERYLINE_DATA_DIR=/data
EXPOSE 8080
ENTRYPOINT ["tini", "-s", "--", "everyline"]
CMD ["serve"]
