format: 1
name: relay-crash
description: Connect crashes while its send is on its way, and has had the time to confirm its position
workload: {operations: 1}
faults:
  - {do: kill, process: relay, before: broker.send, wait: 1s}
