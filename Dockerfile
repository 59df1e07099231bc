# An image with both commands and the PostgreSQL driver, for the CronJob in docs/guides/operating.md.
#   docker build -t gitlab-sensorsdata .

FROM python:3.15-slim AS build
COPY . /src
RUN python -m venv /opt/venv
RUN /opt/venv/bin/pip install --no-cache-dir -c /src/requirements/runtime.txt \
    -c /src/requirements/stack.txt "/src[postgres]"

FROM python:3.15-slim
COPY --from=build /opt/venv /opt/venv
RUN install -d -o 1000 -g 1000 /data
# The default ledger lies under HOME, so it is kept on the same volume as the state.
ENV PATH=/opt/venv/bin:$PATH HOME=/data
USER 1000:1000
WORKDIR /data
CMD ["tap-gitlab-st", "--help"]
