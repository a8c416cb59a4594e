# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a loss before the first scrape fires, for an hour
    interval: 1m
    input_series:
      - series: 'klamm_last_incident_timestamp_seconds{flow="f", connector="c", kind="lost"}'
        values: '_ _ 90x70'
    alert_rule_test:
      - eval_time: 1m
        alertname: KlammRecordsLost
        exp_alerts: []
      - eval_time: 2m
        alertname: KlammRecordsLost
        exp_alerts:
          - exp_labels: {severity: "critical", kind: "lost", flow: "f", connector: "c"}
            exp_annotations:
              summary: "c of f has lost records (lost)"
              description: "The incidents in /klamm/v1/status name the partitions and offsets."
      - eval_time: 2m
        alertname: KlammCopyDiffers
        exp_alerts: []
      - eval_time: 63m
        alertname: KlammRecordsLost
        exp_alerts: []

  - name: a lag fires once it has lasted
    interval: 1m
    input_series:
      - series: 'klamm_lag_seconds{flow="f", connector="c"}'
        values: '0+60x20'
    alert_rule_test:
      - eval_time: 10m
        alertname: KlammLagHigh
        exp_alerts: []
      - eval_time: 12m
        alertname: KlammLagHigh
        exp_alerts:
          - exp_labels: {severity: "warning", flow: "f", connector: "c"}
            exp_annotations:
              summary: "c of f is 12m 0s behind"
              description: "klamm_partition_lag_seconds shows which partitions are."

  - name: an unknown lag fires unless the connector is paused
    interval: 1m
    input_series:
      - series: 'klamm_unknown_lag_partitions{flow="f", connector="c"}'
        values: '2x20'
      - series: 'klamm_task_state{flow="f", connector="c", task="0", state="paused"}'
        values: '1x9 0x10'
    alert_rule_test:
      - eval_time: 9m
        alertname: KlammLagUnknown
        exp_alerts: []
      - eval_time: 16m
        alertname: KlammLagUnknown
        exp_alerts:
          - exp_labels: {severity: "warning", flow: "f", connector: "c"}
            exp_annotations:
              summary: "c of f cannot tell how far behind it is"
              description: "Its source does not answer, or a task is not running."

  - name: a task that is restarted at once never stays failed
    interval: 1m
    input_series:
      - series: 'klamm_task_state{flow="f", connector="c", task="0", state="failed"}'
        values: '1 0 1 0 1 0 1 0 1 0 1 0 1'
      - series: 'klamm_task_failures_total{flow="f", connector="c"}'
        values: '0+2x12'
      - series: 'klamm_connector_failures_total{flow="f", connector="c"}'
        values: '0x12'
    alert_rule_test:
      - eval_time: 12m
        alertname: KlammTaskFailed
        exp_alerts: []
      - eval_time: 12m
        alertname: KlammKeepsFailing
        exp_alerts:
          - exp_labels: {severity: "critical", flow: "f", connector: "c"}
            exp_annotations:
              summary: "c of f fails after each restart"
              description: "The log has the traces."

  - name: only poll may wait for ever
    interval: 1m
    input_series:
      - series: 'klamm_plugin_call_age_seconds{flow="f", connector="c", task="0", call="poll"}'
        values: '0+60x10'
      - series: 'klamm_plugin_call_age_seconds{flow="f", connector="c", task="1", call="put"}'
        values: '0+60x10'
    alert_rule_test:
      - eval_time: 6m
        alertname: KlammPluginCallSlow
        exp_alerts:
          - exp_labels: {severity: "warning", task: "1", call: "put", flow: "f", connector: "c"}
            exp_annotations:
              summary: "put of c of f has run for 6m 0s"
              description: "The plugin may hang. A restart abandons the call."

  - name: heartbeats to a source are not taken for checkpoints
    interval: 1m
    input_series:
      - series: 'klamm_last_sync_age_seconds{flow="f", connector="MirrorHeartbeatConnector", task="0"}'
        values: '0+60x20'
    alert_rule_test:
      - eval_time: 15m
        alertname: KlammCheckpointsStale
        exp_alerts: []
      - eval_time: 15m
        alertname: KlammHeartbeatsStopped
        exp_alerts:
          - exp_labels: {severity: "warning", flow: "f", connector: "MirrorHeartbeatConnector", task: "0"}
            exp_annotations:
              summary: "f has written no heartbeat for 15m 0s"
              description: "Copying does not depend on heartbeats, but whatever watches them does."

  - name: a sink outside its group has no partitions to alert on
    interval: 1m
    input_series:
      - series: 'klamm_task_state{flow="f", connector="c", task="0", state="starting"}'
        values: '0x12'
      - series: 'klamm_task_waiting{flow="f", connector="c", task="0"}'
        values: '1x12'
    alert_rule_test:
      - eval_time: 11m
        alertname: KlammTaskStuck
        exp_alerts:
          - exp_labels: {severity: "warning", flow: "f", connector: "c", task: "0"}
            exp_annotations:
              summary: "Task 0 of c of f makes no progress"
              description: "Its call and waiting_for in /klamm/v1/status say what it waits for."
