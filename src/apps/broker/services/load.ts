import { join } from "node:path";
import { InputError } from "../../../core/primitives/index.js";
import { checkFormat, partAt } from "../../../inputs/sources/config-file.js";
import { isFolder, namesIn } from "../../../inputs/sources/input/files.js";
import { readConfigIn } from "./folder.js";
import { readPlaybookService } from "./playbook-service.js";
import { readReleaseService } from "./release-service.js";
import type { Service, Services } from "./service.js";

const FORMAT = 1;

async function readService(folder: string): Promise<Service | undefined> {
  const [service, spec] = [await readConfigIn(folder, "service"), await readConfigIn(folder, "apb")];
  if (service) checkFormat(service, "a service", FORMAT);
  if (spec ?? (service && partAt(service, "apb").value)) return readPlaybookService(spec, service);
  return service && readReleaseService(folder, service);
}

async function readEach(parent: string): Promise<Service[]> {
  const services: Service[] = [];
  for (const name of await namesIn(parent)) {
    const folder = join(parent, name);
    if (name.startsWith(".") || !(await isFolder(folder))) continue;
    const service = await readService(folder);
    if (!service) throw new InputError(`${folder} has neither a service.yaml nor an apb.yml`);
    services.push(service);
  }
  return services;
}

function refuseClashes(services: readonly Service[]): void {
  const owners = new Map<string, string>();
  for (const { id, name, plans, file } of services) {
    for (const claim of [
      `the name ${name}`,
      ...[id, ...plans.map((plan) => plan.id)].map((each) => `the id ${each}`),
    ]) {
      const other = owners.get(claim);
      if (other) throw new InputError(`${file}: ${claim} is already used in ${other}`);
      owners.set(claim, file);
    }
  }
}

/** The services in a folder's subfolders, or the one that the folder itself is. */
export async function loadServices(folder: string): Promise<Services> {
  const single = await readService(folder);
  const services = single ? [single] : await readEach(folder);
  if (services.length === 0)
    throw new InputError(`${folder} holds no service: no folder with a service.yaml or an apb.yml`);
  refuseClashes(services);
  return new Map(services.map((service) => [service.id, service]));
}
