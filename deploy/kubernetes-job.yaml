# Runs a search in shards, as an Indexed Job, and merges them in a second Job. Needs Kubernetes 1.29 or later.
#
#   set -e
#   run=$(date +%s)-$$
#   sed "s/__RUN__/$run/g" kubernetes-job.yaml >run.yaml
#   kubectl apply -f run.yaml -l step=shards
#   kubectl wait --for=condition=complete --timeout=1h "job/commitgap-shards-$run"
#   kubectl apply -f run.yaml -l step=merge
#   kubectl logs --follow --pod-running-timeout=5m "job/commitgap-merge-$run"
#   kubectl wait --for=condition=complete --timeout=1m "job/commitgap-merge-$run"   # succeeds only for a pass
#
# Each run has its own Jobs and its own directory on the volume, so it cannot merge an earlier run's results. Kubernetes
# rejects the Jobs' names until the placeholder is replaced. Delete old Jobs and directories when you no longer need them.
#
# Build the image yourself: it needs a shell, and a binary from `make dist` on its PATH as commitgap.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: commitgap-results
  labels: {step: shards}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: commitgap-shards-__RUN__
  labels: {step: shards}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534}
      containers:
        - name: commitgap
          image: registry.example.com/commitgap:dev
          env:
            - {name: RUN, value: "__RUN__"}
            - {name: SHARDS, value: "4"} # as many as completions
            - {name: ARGUMENTS, value: "fuzz --strategy outbox,cdc --runs 10000000 --seed 1"}
          command: [sh, -c]
          # Only the merged verdict matters, so its pod fails only if there is no result to merge.
          args:
            - |
              shard=$((JOB_COMPLETION_INDEX + 1))
              out=$RUN/shard-$shard
              rm -f "$out/result.json" # of an earlier attempt
              commitgap $ARGUMENTS --shard "$shard/$SHARDS" --out "$out" || test -f "$out/result.json"
          workingDir: /results
          resources:
            requests: {cpu: "2", memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: commitgap-results}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: commitgap-merge-__RUN__
  labels: {step: merge}
spec:
  backoffLimit: 0 # its exit status is the verdict
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534}
      containers:
        - name: commitgap
          image: registry.example.com/commitgap:dev
          env:
            - {name: RUN, value: "__RUN__"}
          command: [sh, -c]
          args: ['commitgap report "$RUN"/shard-* --out "$RUN/merged"']
          workingDir: /results
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: commitgap-results}
