# For `promtool test rules`: each alert fires for the host or unit in trouble, and not for its quiet neighbour.
rule_files:
  - ../../contrib/prometheus/alerts.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'faultd_fault_seconds_total{instance="a",unit="bad.service",cause="cow"}', values: 0+9x60}
      - {series: 'faultd_fault_seconds_total{instance="a",unit="bad.service",cause="swap-in"}', values: 0+9x60}
      - {series: 'faultd_fault_seconds_total{instance="a",unit="good.service",cause="cow"}', values: 0+9x60}
      - {series: 'faultd_faults_total{instance="a",unit="bad.service",cause="swap-in"}', values: 0+9000x60}
      - {series: 'faultd_faults_total{instance="a",unit="good.service",cause="cow"}', values: 0+9000x60}
      - {series: 'faultd_major_faults_total{instance="a",unit="bad.service",cause="file-read"}', values: 0+9000x60}
      - {series: 'faultd_major_faults_total{instance="a",unit="good.service",cause="file-read"}', values: 0+90x60}
      - {series: 'faultd_fault_duration_seconds_bucket{unit="bad.service",le="0.016777216"}', values: 0+900x60}
      - {series: 'faultd_fault_duration_seconds_bucket{unit="bad.service",le="0.067108864"}', values: 0+1000x60}
      - {series: 'faultd_fault_duration_seconds_bucket{unit="bad.service",le="+Inf"}', values: 0+1000x60}
      - {series: 'faultd_fault_duration_seconds_count{unit="bad.service"}', values: 0+1000x60}
      - {series: 'faultd_fault_duration_seconds_bucket{unit="rare.service",le="0.067108864"}', values: 0+1x60}
      - {series: 'faultd_fault_duration_seconds_bucket{unit="rare.service",le="+Inf"}', values: 0+1x60}
      - {series: 'faultd_fault_duration_seconds_count{unit="rare.service"}', values: 0+1x60}
      - {series: 'faultd_memory_limit_reached_in_seconds{unit="bad.service"}', values: 9000-60x60}
      - {series: 'faultd_memory_limit_reached_in_seconds{unit="rare.service"}', values: 900000-60x60}
      - {series: 'up{job="faultd",instance="a"}', values: 1x60}
      - {series: 'up{job="faultd",instance="b"}', values: 0x60}
      - {series: 'faultd_lost_events_total{instance="a",event="fault"}', values: 0+5x60}
      - {series: 'faultd_lost_events_total{instance="b",event="fault"}', values: 500x60}
      - {series: 'faultd_cpu_seconds_total{instance="a",process="main"}', values: 0+9x60}
      - {series: 'faultd_cpu_seconds_total{instance="a",process="helpers"}', values: 0+9x60}
      - {series: 'faultd_cpu_seconds_total{instance="b",process="main"}', values: 0+9x60}
    promql_expr_test:
      - expr: count by (alertname, instance, unit) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="UnitStalledByPageFaults",instance="a",unit="bad.service"}', value: 1}
          - {labels: '{alertname="UnitSwappingIn",instance="a",unit="bad.service"}', value: 1}
          - {labels: '{alertname="UnitRereadingFiles",instance="a",unit="bad.service"}', value: 1}
          - {labels: '{alertname="UnitHasSlowPageFaults",unit="bad.service"}', value: 1}
          - {labels: '{alertname="UnitRunningOutOfMemory",unit="bad.service"}', value: 1}
          - {labels: '{alertname="FaultdDown",instance="b"}', value: 1}
          - {labels: '{alertname="FaultdLosingEvents",instance="a"}', value: 1}
          - {labels: '{alertname="FaultdIsCostly",instance="a"}', value: 1}
