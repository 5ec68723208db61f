apiVersion: 1

providers:
  - name: otel-observe
    folder: Coding agents
    type: file
    options:
      path: /etc/dashboards
