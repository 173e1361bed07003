// Sends Node's own fetch through the proxy where NODE_USE_ENV_PROXY is unset or ignored.
// Nothing is loaded until the first fetch, so other programs start as fast as before.
'use strict';

function isOwn(name) {
  const named = ['localhost', '0.0.0.0', '::1', require('os').hostname().toLowerCase()];
  return named.includes(name) || /^127\.[\d.]+$|\.localhost$/.test(name);
}

function connect({ hostname, port, protocol, servername }, done) {
  const secure = protocol === 'https:';
  const to = { host: hostname, port: Number(port) || (secure ? 443 : 80) };
  const settle = (socket, event) => {
    socket.once('error', done).once(event, () => done(null, socket.off('error', done)));
  };
  const begin = (socket) => {
    if (!secure) return done(null, socket);
    const name = require('net').isIP(hostname) ? undefined : servername || hostname;
    const options = { ...to, socket, servername: name };
    settle(require('tls').connect(options), 'secureConnect');
  };
  if (isOwn(hostname)) {
    const socket = require('net').connect(to).once('error', done);
    return socket.once('connect', () => begin(socket.off('error', done)));
  }
  const proxy = new URL(process.env.HTTPS_PROXY);
  const path = `${to.host}:${to.port}`;
  require('http')
    .request({ host: proxy.hostname, port: proxy.port, method: 'CONNECT', path })
    .once('error', done)
    .once('connect', (answer, socket) => {
      if (answer.statusCode === 200) return begin(socket);
      socket.destroy();
      done(new Error(`the proxy answered ${answer.statusCode} for ${path}`));
    })
    .end();
}

const builtInProxy = process.env.NODE_USE_ENV_PROXY && process.allowedNodeEnvironmentFlags.has('--use-env-proxy');
if (globalThis.fetch && !builtInProxy) {
  const builtIn = globalThis.fetch;
  const key = Symbol.for('undici.globalDispatcher.1');
  let first = true;
  globalThis.fetch = function fetch(...args) {
    if (first && process.env.HTTPS_PROXY) {
      first = false;
      new Headers(); // Loads the library, which sets its default dispatcher.
      const Dispatcher = globalThis[key] && globalThis[key].constructor;
      if (Dispatcher && Dispatcher.name === 'Agent') globalThis[key] = new Dispatcher({ connect });
    }
    return builtIn(...args);
  };
}
