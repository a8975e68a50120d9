import type { CrdVersion } from "../k8s/crd.js";
import { groupOf, nameOf, type Ref, refOf, versionOf } from "../k8s/object.js";
import type { Grant } from "../k8s/rbac.js";
import { secretScrubber } from "../k8s/secrets.js";
import { groupBy, segmentsOf } from "../primitives/index.js";
import type { Finding } from "../release/finding.js";
import { scopeText, targetOf, verbsOf } from "../release/permission-text.js";
import type { Details, FieldDetail, PermissionChange, SchemaDetail } from "../release/reports/details.js";
import { compareSchemas } from "../schema/compare.js";
import { type CrdChange, crdChanges, versionNamed } from "./crd-changes.js";
import { type AccountChange, accountChanges } from "./permissions/changes.js";
import { permissionsInForce, touchesPermissions } from "./permissions/in-force.js";
import type { Upgrade } from "./rule.js";
import { dangerOf } from "./rules/permission-changed.js";

function permissionRows(each: AccountChange): PermissionChange[] {
  const { account } = each;
  const rows = (change: PermissionChange["change"], grants: Grant[], roles: Ref[]): PermissionChange[] => [
    ...[...groupBy(grants, ({ permission, namespace }) => `${targetOf(permission)} ${namespace}`).values()].map(
      (group) => ({
        account,
        change,
        verbs: verbsOf(group),
        target: targetOf(group[0].permission),
        scope: scopeText(group[0].namespace),
        danger: change === "gains" ? group.map((grant) => dangerOf(grant, each)).find(Boolean) : undefined,
      }),
    ),
    ...roles.map((role) => ({ account, change, verbs: [], target: `the rules of ${nameOf(role)}`, scope: "" })),
  ];
  return [...rows("gains", each.gained, each.gainedRoles), ...rows("loses", each.lost, each.lostRoles)];
}

async function permissionChanges(upgrade: Upgrade): Promise<PermissionChange[]> {
  const inForce = touchesPermissions(upgrade) ? await permissionsInForce(upgrade) : undefined;
  return !inForce || inForce.isBlind ? [] : accountChanges(upgrade, inForce).flatMap(permissionRows);
}

function versionNotes(was: CrdVersion | undefined, is: CrdVersion | undefined): string[] {
  if (!is) return ["is removed"];
  return [
    ...(was ? [] : ["is new"]),
    ...(was && was.served !== is.served ? [is.served ? "is now served" : "is no longer served"] : []),
    ...(is.storage && !was?.storage ? ["becomes the storage version"] : []),
  ];
}

/** Whether an object's field is at or below a schema's path, in which `[*]` is any item or key. */
function liesUnder(field: string, schemaPath: string): boolean {
  const [actual, wanted] = [segmentsOf(field), segmentsOf(schemaPath)];
  return (
    wanted.length > 0 && wanted.every((segment, at) => segment === actual[at] || (segment === "[*]" && actual[at]))
  );
}

function fieldsOf(change: CrdChange, version: string, findings: readonly Finding[]): FieldDetail[] {
  const [was, is] = [versionNamed(change.before, version), versionNamed(change.after, version)];
  const changes = was && is ? compareSchemas(was.schema, is.schema) : [];
  const fields = [...groupBy(changes, ({ path }) => path)].map(
    ([path, group]): FieldDetail => ({
      path,
      changes: group.map(({ description, tightens }) => ({ description, tightens })),
      affected: [],
    }),
  );
  for (const { rule, object, path = "", severity, message } of findings) {
    const isOfVersion =
      object.kind === change.after.kind &&
      groupOf(object.apiVersion) === change.after.group &&
      versionOf(object.apiVersion) === version;
    if (!rule.startsWith("existing-object-") || !isOfVersion) continue;
    const [nearest] = fields
      .filter((field) => field.path === path || liesUnder(path, field.path))
      .sort((a, b) => b.path.length - a.path.length);
    if (nearest) nearest.affected.push({ object, severity, message });
    else fields.push({ path, changes: [], affected: [{ object, severity, message }] });
  }
  return fields;
}

function schemaOf(change: CrdChange, findings: readonly Finding[]): SchemaDetail {
  const { before, after, manifest } = change;
  const versions = [...new Set([...before.versions, ...after.versions].map(({ name }) => name))].map((name) => ({
    name,
    notes: versionNotes(versionNamed(before, name), versionNamed(after, name)),
    fields: fieldsOf(change, name, findings),
  }));
  return {
    crd: refOf(manifest.object),
    versions: versions.filter(({ notes, fields }) => notes.length + fields.length > 0),
  };
}

/** Every change of permissions and schemas, with the objects that `findings` name put beside their fields. */
export async function detailsOf(upgrade: Upgrade, findings: readonly Finding[]): Promise<Details> {
  const { release, facts } = upgrade;
  const scrub = secretScrubber([...release.manifests.map(({ object }) => object), ...facts.live.values()]);
  const schemas = crdChanges(upgrade)
    .map((change) => schemaOf(change, findings))
    .filter(({ versions }) => versions.length > 0);
  // A description quotes defaults and enums.
  for (const { changes } of schemas.flatMap(({ versions }) => versions).flatMap(({ fields }) => fields)) {
    for (const change of changes) change.description = scrub(change.description);
  }
  return { permissions: await permissionChanges(upgrade), schemas };
}
