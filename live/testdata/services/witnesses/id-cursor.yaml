format: 1
name: id-cursor
description: A slow commit is overtaken, and the cursor passes its row
service: shop
workload: {operations: 2}
faults:
  - {do: hold, before: db.commit, until: 2, for: 500ms}
