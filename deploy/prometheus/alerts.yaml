# Alert rules for Klamm. docs/metrics.md describes the metrics, and alerts.test.yaml tests these rules.
groups:
  - name: klamm-data
    rules:
      - alert: KlammRecordsLost
        expr: time() - klamm_last_incident_timestamp_seconds{kind=~"lost|target_truncated"} < 3600
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} has lost records ({{ $labels.kind }})"
          description: "The incidents in /klamm/v1/status name the partitions and offsets."
      - alert: KlammCopyDiffers
        expr: time() - klamm_last_incident_timestamp_seconds{kind=~"skipped|repeated|diverged"} < 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} has an incident ({{ $labels.kind }})"
          description: "The incidents in /klamm/v1/status name the records and the cause."
      - alert: KlammDeadLetters
        expr: increase(klamm_dead_letters_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} writes dead letters"
          description: "The records are in its dead-letter topic."
      - alert: KlammLagHigh
        expr: klamm_lag_seconds > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} is {{ $value | humanizeDuration }} behind"
          description: "klamm_partition_lag_seconds shows which partitions are."
      - alert: KlammLagUnknown
        expr: |
          klamm_unknown_lag_partitions > 0
          unless on (job, instance, flow, connector) klamm_task_state{state="paused"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} cannot tell how far behind it is"
          description: "Its source does not answer, or a task is not running."
      - alert: KlammPartitionsHeld
        expr: klamm_held_partitions > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} has {{ $value }} held partitions"
          description: "The routes in /klamm/v1/status give the cause of each hold."
      - alert: KlammCommitStuck
        expr: klamm_commit_age_seconds > 120
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} of {{ $labels.flow }} cannot store its positions"
          description: "A restart now would repeat records."
      - alert: KlammCommitsFailing
        expr: increase(klamm_commit_failures_total[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Commits of {{ $labels.connector }} of {{ $labels.flow }} keep failing"
          description: "The log gives the cause."
      - alert: KlammCheckpointsStale
        expr: klamm_last_sync_age_seconds{connector!="MirrorHeartbeatConnector"} > 600
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} has completed no round for {{ $value | humanizeDuration }}"
          description: "Consumer groups would resume at old positions after a failover."
      - alert: KlammHeartbeatsStopped
        expr: |
          klamm_last_record_age_seconds{connector="MirrorHeartbeatConnector"} > 120
          or klamm_last_sync_age_seconds{connector="MirrorHeartbeatConnector"} > 120
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.flow }} has written no heartbeat for {{ $value | humanizeDuration }}"
          description: "Copying does not depend on heartbeats, but whatever watches them does."
  - name: klamm-work
    rules:
      - alert: KlammDown
        expr: up{job="klamm"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "The process has ended, or Prometheus cannot reach it."
      - alert: KlammWorkerUnhealthy
        expr: klamm_worker_healthy == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.flow }} on {{ $labels.instance }} is not healthy"
          description: "/health and the worker's waiting_for in /klamm/v1/status give the cause."
      - alert: KlammRebalancingOften
        expr: increase(klamm_rebalances_total[10m]) > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.flow }} keeps rebalancing"
          description: "A member may be crashing, or losing touch with the coordinator."
      - alert: KlammConnectorFailed
        expr: klamm_connector_state{state="failed"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} has failed"
          description: "Its status has the trace."
      - alert: KlammTaskFailed
        expr: klamm_task_state{state="failed"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} of {{ $labels.flow }} has failed"
          description: "Its status has the trace."
      - alert: KlammKeepsFailing
        expr: increase(klamm_task_failures_total[10m]) + increase(klamm_connector_failures_total[10m]) > 5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} fails after each restart"
          description: "The log has the traces."
      - alert: KlammTaskStuck
        expr: |
          klamm_task_state{state="starting"} == 1
          or ignoring (state) klamm_task_waiting == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.connector }} of {{ $labels.flow }} makes no progress"
          description: "Its call and waiting_for in /klamm/v1/status say what it waits for."
      - alert: KlammPluginCallSlow
        expr: klamm_plugin_call_age_seconds{call!="poll"} > 300
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.call }} of {{ $labels.connector }} of {{ $labels.flow }} has run for {{ $value | humanizeDuration }}"
          description: "The plugin may hang. A restart abandons the call."
      - alert: KlammProblems
        expr: klamm_problems > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} of {{ $labels.flow }} has lasting problems"
          description: "/klamm/v1/status lists them."
