# Copy this file into k9s's plugins folder. It needs evalkeeper and less on PATH.
# The shell's script is constant: names reach it only as arguments.
plugins:
  evalkeeper-run:
    shortCut: Shift-E
    description: Report
    scopes: [evalruns]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - evalkeeper "$@" 2>&1 | less
      - sh
      - report
      - evalrun/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT
  evalkeeper-gate:
    shortCut: Shift-E
    description: Report
    scopes: [evalgates]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - evalkeeper "$@" 2>&1 | less
      - sh
      - report
      - evalgate/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT
  evalkeeper-config:
    shortCut: Shift-E
    description: History
    scopes: [evalconfigs]
    command: env
    args:
      - KUBECONFIG=$KUBECONFIG
      - sh
      - -c
      - evalkeeper "$@" 2>&1 | less
      - sh
      - history
      - evalconfig/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT
