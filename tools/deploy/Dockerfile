# Adds archreg to an engine's image, since it must see the engine's own files. From the checkout:
#   docker build -f tools/deploy/Dockerfile --build-arg BASE=ENGINE_IMAGE -t engine-with-archreg .
# BASE needs pip, glibc 2.34 or later and OpenSSL 3, and no compiler.
ARG BASE=python:3.12

FROM debian:12 AS build
COPY . /src
RUN /src/tools/package

FROM ${BASE}
USER root
COPY --from=build /src/build/release/packages/*.whl /tmp/
RUN python3 -m pip install --no-index /tmp/archreg-*.whl && rm /tmp/archreg-*.whl

ENV ARCHREG_CACHE_DIR=/var/cache/archreg ARCHREG_SOCKET=/tmp/archreg.sock
RUN archreg cache warm

USER 65532:65532
HEALTHCHECK --start-period=5m CMD ["archreg", "health"]
ENTRYPOINT ["archreg"]
CMD ["serve"]
