export { connect } from "../kube/connect.js";
export { openSource } from "../sources/open.js";
