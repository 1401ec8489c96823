apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.apps_Deployment: |
    if obj.spec.paused then
      -- The released pods serve, and the EvalGate's own health makes the sync wait or fail.
      if (obj.metadata.annotations or {})["evalkeeper.dev/held"] then
        return { status = "Healthy", message = "its EvalGate holds the rollout" }
      end
      return { status = "Suspended", message = "the Deployment is paused" }
    end
    local status = obj.status or {}
    if (status.observedGeneration or 0) < (obj.metadata.generation or 0) then
      return { status = "Progressing", message = "waiting for Kubernetes to see the change" }
    end
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Progressing" and condition.reason == "ProgressDeadlineExceeded" then
        return { status = "Degraded", message = condition.message }
      end
    end
    local updated, available = status.updatedReplicas or 0, status.availableReplicas or 0
    if updated < (obj.spec.replicas or 0) or updated < (status.replicas or 0) or available < updated then
      return { status = "Progressing", message = updated .. " pods are up to date, and " .. available .. " are available" }
    end
    return { status = "Healthy" }
