# Adds archreg to an engine's image, since it must see the engine's own files. From the checkout:
#   docker build -f tools/deploy/Dockerfile --build-arg BASE=ENGINE_IMAGE -t engine-with-archreg .
# BASE needs apt, and Boost 1.81 or later among its packages.
ARG BASE=debian:12

FROM ${BASE} AS build
USER root
COPY . /src
RUN /src/tools/package

FROM ${BASE}
USER root
COPY --from=build /src/build/release/packages/*.deb /tmp/
RUN apt-get update \
 && apt-get install -y --no-install-recommends /tmp/archreg_*.deb \
 && rm -rf /tmp/archreg_*.deb /var/lib/apt/lists/*

ENV ARCHREG_CACHE_DIR=/var/cache/archreg ARCHREG_SOCKET=/tmp/archreg.sock
RUN archreg cache warm

USER 65532:65532
HEALTHCHECK --start-period=5m CMD ["archreg", "health"]
ENTRYPOINT ["archreg"]
CMD ["serve"]
