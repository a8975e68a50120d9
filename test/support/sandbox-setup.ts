export default function setup(project) {
  project.provide("kubeconfig", process.env.PAWL_TEST_KUBECONFIG);
}
