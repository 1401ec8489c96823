"""Two replicas of the platform on a PostgreSQL in the cluster, by the overlay and by the chart."""

import os

import yaml

from pods.user import DEMO
from support.docs import documented

SYSTEM = "kubectl -n evalkeeper-system"
START = """
initdb -D /data/db -U evalkeeper -E UTF8 --no-locale --no-sync
echo 'host all all all trust' >> /data/db/pg_hba.conf
exec postgres -D /data/db -h '*' -k /data
"""
DATABASE = f"""
apiVersion: v1
kind: Pod
metadata: {{name: db, labels: {{app: db}}}}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {{runAsNonRoot: true, runAsUser: 65534, seccompProfile: {{type: RuntimeDefault}}}}
  volumes: [{{name: data, emptyDir: {{}}}}]
  containers:
    - name: db
      image: {os.environ.get("PODS_POSTGRES")}
      command: [sh, -ec]
      readinessProbe: {{tcpSocket: {{port: 5432}}, periodSeconds: 1}}
      securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}
      volumeMounts: [{{name: data, mountPath: /data}}]
"""


def test_the_overlay_gives_verdicts_and_the_chart_takes_its_database_over_in_one_namespace(user):
    user.makes_the_token()
    database = yaml.safe_load(DATABASE)
    database["spec"]["containers"][0]["args"] = [START]
    user.applies(database, namespace="evalkeeper-system")
    user.types(f"{SYSTEM} expose pod db --port=5432 && {SYSTEM} wait --for=condition=Ready pod/db --timeout=3m")
    url = "postgresql://evalkeeper@db.evalkeeper-system.svc/postgres"
    secret = documented("reference/platform.md", "PostgreSQL")[0].partition("url=")[0] + f"url={url}"
    user.types(secret)
    user.kustomizes({"resources": ["../manifests/postgres"]})
    assert len(user.pods("platform")) == 2
    user.gets_a_first_verdict()
    user.sees_healthy_pods()

    user.types(f"""
        {SYSTEM} delete deployment evalkeeper evalkeeper-platform --cascade=foreground
        kubectl delete clusterrolebinding evalkeeper-operator
        {SYSTEM} get secrets -o json | sed s/'"evalkeeper-system"'/'"{DEMO}"'/ | kubectl create -f -
        helm install evalkeeper manifests/chart -n {DEMO} --set image.repository=$IMAGE --wait \\
          --set namespaced=true,platform.type=postgres,operator.replicas=1 \\
          --set operator.ownerId={user.get("namespace evalkeeper-system")["metadata"]["uid"]}
        evalkeeper run ci-baseline -n {DEMO} --baseline=good-bot --max-regression=llm.rouge=0
    """)
    user.sees_healthy_pods(DEMO)
