# Build from the repository's root: docker build -f deploy/Dockerfile -t writ .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
ENV CGO_ENABLED=0 GOWORK=off
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/writ ./cmd/writ && mkdir -m 700 /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/writ /usr/local/bin/writ
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV WRIT_DATA=/data
EXPOSE 7420 7421 7422
ENTRYPOINT ["/usr/local/bin/writ"]
