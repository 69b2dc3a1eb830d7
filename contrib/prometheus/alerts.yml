# Example alerts for faultd's metrics. The thresholds are starting points: set them from your own graphs.
groups:
  - name: faultd-workloads
    rules:
      - alert: UnitStalledByPageFaults
        expr: sum without (cause) (rate(faultd_fault_seconds_total[5m])) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.unit }} on {{ $labels.instance }} loses over a quarter of a thread to page faults"
          description: "Run faultctl explain --since 15m there."

      - alert: UnitSwappingIn
        expr: rate(faultd_faults_total{cause="swap-in"}[5m]) > 100
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.unit }} on {{ $labels.instance }} keeps reading pages back from swap"
          description: "Run faultctl report --cause swap-in --since 15m there."

      - alert: UnitRereadingFiles
        expr: rate(faultd_major_faults_total{cause="file-read"}[5m]) > 100
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.unit }} on {{ $labels.instance }} keeps waiting for mapped files to be read"
          description: "Its files may not fit its memory limit. Run faultctl maps --major --since 30m there."

      - alert: UnitHasSlowPageFaults
        expr: |
          histogram_quantile(0.99, sum without (cause) (rate(faultd_fault_duration_seconds_bucket[5m]))) > 0.016
            and sum without (cause) (rate(faultd_fault_duration_seconds_count[5m])) > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "One page fault in a hundred of {{ $labels.unit }} on {{ $labels.instance }} takes over 16 ms"
          description: "Run faultctl slow --since 15m there."

      - alert: UnitRunningOutOfMemory
        expr: faultd_memory_limit_reached_in_seconds < 6 * 3600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.unit }} on {{ $labels.instance }} keeps growing, and reaches its memory limit within hours"
          description: "Run faultctl explain --unit {{ $labels.unit }} there."

  - name: faultd-itself
    rules:
      - alert: FaultdDown
        expr: up{job="faultd"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "faultd on {{ $labels.instance }} does not answer"
          description: "Run systemctl status faultd there."

      - alert: FaultdLosingEvents
        expr: rate(faultd_lost_events_total[5m]) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "faultd on {{ $labels.instance }} keeps losing {{ $labels.event }} events, so its counts are low"
          description: "Raise ring-size, or lower capture."

      - alert: FaultdIsCostly
        expr: sum without (process) (rate(faultd_cpu_seconds_total[10m])) > 0.25
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "faultd on {{ $labels.instance }} uses over a quarter of a CPU"
          description: "Run faultctl top there to see what faults so much."
