apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.evalkeeper.dev_EvalRun: &health |
    -- A status of an earlier generation says nothing of this one.
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "waiting for the evalkeeper operator" }
    end
    -- Degraded fails a sync at once, so an outage, which is not Stalled, reads Progressing.
    local health = { status = "Progressing" }
    for _, condition in ipairs(obj.status.conditions or {}) do
      if condition.type == "Ready" then
        health.message = condition.reason .. ": " .. (condition.message or "")
      end
      if condition.status == "True" and condition.type == "Ready" then
        health.status = "Healthy"
      elseif condition.status == "True" and condition.type == "Stalled" then
        health.status = "Degraded"
      elseif condition.type == "Ready" and condition.reason == "Paused" then
        -- The release has passed, and waits for a pause that the Deployment's owner has set.
        health.status = "Suspended"
      end
    end
    return health
  resource.customizations.health.evalkeeper.dev_EvalGate: *health
  resource.customizations.health.evalkeeper.dev_EvalConfig: *health
  resource.customizations.health.evalkeeper.dev_MetricConfig: *health
  resource.customizations.health.evalkeeper.dev_EvalDataset: *health
  resource.customizations.health.evalkeeper.dev_EvalConnection: *health
  resource.customizations.health.evalkeeper.dev_EvalPlatform: *health
  resource.customizations.actions.evalkeeper.dev_EvalRun: |
    discovery.lua: |
      local finished = obj.status ~= nil and obj.status.finishedAt ~= nil
      return { cancel = { disabled = finished or obj.spec.cancel == true, iconClass = "fa fa-fw fa-stop" } }
    definitions:
      - name: cancel
        action.lua: |
          obj.spec.cancel = true
          return obj
