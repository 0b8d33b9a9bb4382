# From the checkout's root: docker build -f deploy/Dockerfile -t nodetrail .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/nodetrail ./cmd/nodetrail

# The base has no shell. It brings the CA certificates that webhooks need, and a home directory.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/nodetrail /usr/local/bin/nodetrail
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/nodetrail"]
