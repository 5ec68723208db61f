# Used when OTEL_OBSERVE_ALERT_WEBHOOK is set. Compose writes its value to the file below.
route:
  receiver: team
  group_by: [alertname, repo]
  group_wait: 10s
  repeat_interval: 24h

receivers:
  - name: team
    webhook_configs:
      - url_file: /etc/alert-webhook
