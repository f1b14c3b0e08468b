# Any Debian-like image with Python 3.11 or newer as `python3`, and its venv module, will do.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_PYTHON=/opt/zscale/bin/python
RUN python3 -m venv /opt/uv \
 && /opt/uv/bin/pip install --no-cache-dir uv==0.13.15 \
 && python3 -m venv --without-pip /opt/zscale
WORKDIR /source

# The dependencies come first, so that a change to the code does not install them again.
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv export --quiet --frozen --no-dev --no-emit-project \
      --extra postgres --extra onnx --extra sql --output-file requirements.txt \
 && /opt/uv/bin/uv pip install --require-hashes --only-binary :all: --requirements requirements.txt
COPY README.md ./
COPY service service
# The base has no C compiler, so this fetches Zig's for the kernel. It stays out of the image.
RUN /opt/uv/bin/uv pip install --no-deps . && /opt/uv/bin/uv pip check

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data zscale \
 && install -d -o zscale -g zscale /data
COPY --from=build /opt/zscale /opt/zscale
# Spool files have no name, so they need no folder of their own and an empty volume will do.
ENV PATH=/opt/zscale/bin:$PATH \
    ZSCALE_HOST=0.0.0.0 \
    ZSCALE_DATABASE=/data/zscale.db \
    ZSCALE_SPOOL_DIRECTORY=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000

# Not /readyz: a restart would not bring a database back, and would lose the cached versions.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-c", "\
import http.client, os, sys; \
host, port = os.getenv('ZSCALE_HOST') or '127.0.0.1', int(os.getenv('ZSCALE_PORT') or 8000); \
server = http.client.HTTPConnection(host, port, timeout=4); \
server.request('GET', '/healthz'); \
sys.exit(server.getresponse().status != 200)"]

# No shell stands between, so SIGTERM reaches the server.
ENTRYPOINT ["zscale"]
CMD ["serve"]
