# From the top of the checkout: docker build -f deploy/Dockerfile -t srpm-monitor .

FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=postgres
COPY . /source
RUN python -m venv /opt/srpm-monitor \
    && /opt/srpm-monitor/bin/pip install --no-cache-dir \
        --constraint /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.11-slim-bookworm
# rasterio's wheel expects the system's libexpat.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /state srpm \
    && install -d --owner srpm --group srpm /state
COPY --from=build /opt/srpm-monitor /opt/srpm-monitor

# Kernels are compiled for the processor that runs them, so their cache is on the volume.
ENV PATH=/opt/srpm-monitor/bin:$PATH \
    HOME=/state \
    NUMBA_CACHE_DIR=/state/kernels
USER 10001:10001
# So that `srpm-monitor status` and the like find ./srpm-state without being told.
WORKDIR /state
VOLUME /state
EXPOSE 9477
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9477/healthz', timeout=5)"]

# Listening beyond loopback needs SRPM_TOKEN.
ENTRYPOINT ["srpm-monitor"]
CMD ["run", "/frames", "--host", "0.0.0.0", "--log-format", "json"]
