# Scrapes one smd cluster. Start each node with: smd run --http 0.0.0.0:7480
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each cluster. The rules expect its name to start with "smd".
  - job_name: smd
    # smd labels its metrics with cluster and node. Do not set those here.
    static_configs:
      - targets: ["10.0.0.10:7480", "10.0.0.11:7480", "10.0.0.12:7480"]
    # With --http-cert and --http-key:
    # scheme: https
    # tls_config: {ca_file: /etc/prometheus/smd-ca.crt}
