apiVersion: apps/v1
kind: Deployment
metadata:
  name: evalkeeper-platform
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: evalkeeper
              app.kubernetes.io/component: platform
      containers:
        - name: platform
          args: [platform, serve, --host=0.0.0.0, --port=8000]
          env:
            - name: AIP_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: evalkeeper-database, key: url}
          lifecycle:
            # It keeps answering until the Service has stopped sending it requests.
            preStop:
              exec: {command: [sleep, "5"]}
          volumeMounts:
            - {mountPath: /data, $patch: delete}
      volumes:
        - {name: data, $patch: delete}
