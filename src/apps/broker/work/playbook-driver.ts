import { type JsonObject, objectAt } from "../../../core/primitives/json.js";
import { planOf, type Service } from "../services/service.js";
import { isMarked } from "../state/markers.js";
import type { BindingRecord, InstanceRecord, Playbook, PodResult } from "../state/records.js";
import { removePod, runAction } from "./action-pod.js";
import { type Attempt, type Driver, OperationFailure } from "./attempt.js";

const OPENSHIFT_ROUTE = { apiVersion: "route.openshift.io/v1", kind: "Route" };

/** An Ansible Playbook Bundle's image does the work. The instance's own release only marks and holds its namespace. */
export function playbookDriver(service: Service | undefined, playbook: Playbook): Driver {
  async function act(attempt: Attempt, instance: InstanceRecord, binding?: BindingRecord): Promise<PodResult> {
    const { action, user } = attempt.record.operation;
    const { planId, planName, settings } = (!binding && instance.wanted) || instance.attributes;
    const given = { ...settings, ...binding?.settings };
    const credentials = { instance: instance.outputs, binding: objectAt(binding?.response, "credentials") };
    // The broker's own come last, so that no parameter can take their place.
    const variables: JsonObject = {
      ...given,
      namespace: instance.release.namespace,
      cluster: (await attempt.cluster.discover()).find(OPENSHIFT_ROUTE) ? "openshift" : "kubernetes",
      _apb_plan_id: planName,
      _apb_service_class_id: instance.serviceId,
      _apb_service_instance_id: instance.instanceId,
      _apb_last_requesting_user: user ?? "",
      _apb_service_binding_id: binding?.bindingId,
      _apb_provision_creds: action === "provision" ? undefined : credentials.instance,
      _apb_bind_creds: credentials.binding,
    };
    const plan = service && planOf(service, planId);
    const secret = Object.keys(given).filter((name) => !plan || plan.create.isSecret(name) || plan.bind.isSecret(name));
    const secrets = [secret.map((name) => given[name]), credentials];
    const result = await runAction(attempt, { playbook, instance, variables, secrets });
    if (result.outcome !== "failed") return result;
    if (!binding && result.state)
      await attempt.save((record) => ({ ...record, playbookState: { ...instance.playbookState, ...result.state } }));
    throw new OperationFailure(`The ${action} action failed: ${result.message}`);
  }

  return {
    async install(attempt) {
      const { release, operation, outputs, playbookState, dashboardUrl } = attempt.record;
      if (!attempt.record.pod) {
        const namespace = await attempt.apply(
          release,
          { manifests: [], version: playbook.name },
          { settleMs: 0, onEvent() {} },
        );
        if (namespace.outcome !== "succeeded") throw new OperationFailure(namespace.message);
      }
      const result = await act(attempt, attempt.record);
      if (result.outcome === "unsupported")
        throw new OperationFailure(`The bundle has no ${operation.action} action.`, { repeatable: false });
      return {
        outputs: result.credentials ?? outputs,
        playbookState: { ...playbookState, ...result.state },
        dashboardUrl: result.dashboardUrl ?? dashboardUrl,
      };
    },
    async remove(attempt) {
      const { release } = attempt.record;
      // Without the marker either no action has ever run, or this one already has.
      await ((await isMarked(attempt.cluster, release)) ? act(attempt, attempt.record) : removePod(attempt));
      await attempt.uninstall(release, { discardHome: release.namespace === release.name, isShown: true });
    },
    async bind(attempt, instance) {
      return { credentials: (await act(attempt, instance, attempt.record)).credentials ?? instance.outputs };
    },
    async unbind(attempt, instance) {
      await act(attempt, instance, attempt.record);
    },
  };
}
