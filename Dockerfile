ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY requirements.txt .
RUN python -m venv /opt/evalkeeper
RUN /opt/evalkeeper/bin/pip install --no-cache-dir --require-hashes -r requirements.txt
COPY pyproject.toml README.md ./
COPY crds crds
COPY manifests manifests
COPY operator operator
RUN /opt/evalkeeper/bin/pip install --no-cache-dir --no-deps . && /opt/evalkeeper/bin/pip check

FROM ${BASE}
COPY --from=build /opt/evalkeeper /opt/evalkeeper
ENV PATH=/opt/evalkeeper/bin:$PATH PYTHONUNBUFFERED=1 HOME=/tmp
USER 65532:65532
ENTRYPOINT ["evalkeeper"]
CMD ["--help"]
