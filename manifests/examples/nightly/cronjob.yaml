apiVersion: batch/v1
kind: CronJob
metadata:
  name: faq-nightly
spec:
  schedule: "17 2 * * *"
  # A zone with daylight saving time skips or repeats an hour of the night.
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      # A red verdict fails the Job. A retry would pay for another run, and a noisy model would pass in the end.
      backoffLimit: 0
      # Past the run's own timeout, so that the operator ends the run and says why.
      activeDeadlineSeconds: 4200
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: faq-nightly
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: run
              # Not a registry's name: build the image, and set yours with kustomize's `images`.
              image: localhost/evalkeeper:0.2.0
              args:
                - run
                - faq-nightly
                # Kubernetes may start a Job's pod twice. The second then finds the name taken, and pays for nothing.
                - --name=$(JOB_NAME)
                - --timeout=1h
                - --ttl=604800
                - --tag=trigger=nightly
              env:
                - name: JOB_NAME
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
              resources:
                requests: {cpu: 50m, memory: 128Mi}
                limits: {memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
