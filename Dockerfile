FROM python:3.12.12-slim-bookworm

COPY pyproject.toml README.md LICENSE /src/
COPY otel_observe /src/otel_observe
# A new named volume takes its owner from the folder that it is mounted on.
RUN pip install --no-cache-dir "/src[postgres]" \
    && rm -r /src \
    && useradd --uid 10001 --create-home observe \
    && install -d -o observe -g observe /data /reports

ENV PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
ENTRYPOINT ["otel-observe"]
CMD ["--help"]
