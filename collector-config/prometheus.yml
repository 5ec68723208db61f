global:
  evaluation_interval: 15s

rule_files:
  - /etc/dashboards/alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

storage:
  tsdb:
    # Gauges that waited in the Collector's queue arrive with the time at which they were made.
    out_of_order_time_window: 7d

# The gauges arrive by OTLP. Scraping the processor as well would make it a second writer.
scrape_configs:
  - job_name: collector
    static_configs:
      - targets: ["collector:8888"]
