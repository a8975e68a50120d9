# The image of `pawl controller` and `pawl broker`. See docs/guide/olm.md and docs/guide/broker.md.
FROM docker.io/library/node:20-slim AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit
COPY tsconfig.json tsconfig.build.json ./
COPY scripts/build.mjs scripts/
COPY src src
RUN npm run build

FROM docker.io/library/node:20-slim
# The command line has its dependencies inlined.
COPY --from=build /source/dist/cli /opt/pawl
COPY LICENSE /opt/pawl/
RUN ln -s /opt/pawl/pawl.js /usr/local/bin/pawl
USER 65532
# That user has no home, and pawl keeps its cache there.
ENV HOME=/tmp
ENTRYPOINT ["pawl"]
