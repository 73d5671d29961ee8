# Prometheus alert rules for `drover metrics`.
groups:
  - name: drover
    rules:
      - alert: DroverResultsWait
        expr: drover_outbox_oldest_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: A message has waited over two minutes for the controller. See `drover status`.
      - alert: DroverPartDoesNotAnswer
        expr: drover_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The part {{ $labels.part }} fails or hangs. See `drover doctor`.
      - alert: DroverOrphans
        expr: increase(drover_steps_ended_total{verdict="orphaned"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A step ended with no exit status. See `drover jobs --verdict orphaned`.
      - alert: DroverShepherdsDie
        expr: increase(drover_incidents_total{kind=~"shepherd_.*"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: Shepherds die or hang again and again. See `drover events --type adoption`.
      - alert: DroverNodeOutOfMemory
        expr: increase(drover_oom_kills_total{cause=~"node|parent"}[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The kernel killed a job's process that was within the job's own limit.
      - alert: DroverScriptHangs
        expr: drover_script_oldest_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: The site's {{ $labels.script }} has run for over ten minutes.
      - alert: DroverRestartsOften
        expr: changes(drover_start_time_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The daemon has started more than three times in half an hour.
      - alert: DroverHasNoWitness
        expr: drover_witness_loaded == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The BPF witness is not loaded whole. See `drover doctor`.
