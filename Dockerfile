# The image of `pawl controller` and `pawl broker`. See docs/guide/olm.md and docs/guide/broker.md.
FROM node:20-slim AS build
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json tsconfig.build.json ./
COPY scripts/build.mjs scripts/
COPY src src
RUN npm run build

FROM node:20-slim
# The command line has its dependencies inlined.
COPY --from=build /source/dist/cli /opt/pawl
RUN ln -s /opt/pawl/pawl.js /usr/local/bin/pawl
USER 65532
ENTRYPOINT ["pawl"]
