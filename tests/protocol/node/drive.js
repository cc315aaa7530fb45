// Drives a search over the socket given, with a stock JSON-RPC library, and prints what it saw.
const net = require("node:net");
const rpc = require("vscode-jsonrpc/node");

async function main() {
  const socket = net.connect(process.argv[2]);
  const daemon = rpc.createMessageConnection(new rpc.SocketMessageReader(socket), new rpc.SocketMessageWriter(socket));
  const seqs = [];
  const settled = new Promise((resolve) =>
    daemon.onNotification("event", (event) => {
      seqs.push(event.seq);
      if (event.type === "stateChanged" && event.state === "done") resolve();
    }),
  );
  daemon.listen();

  const problem = { kind: "folder", path: "fitness-landscape" };
  const { ref } = await daemon.sendRequest("start", { problem, budget: { evaluations: 3 }, tags: ["naïve ☃"] });
  await daemon.sendRequest("subscribe", { ref });
  const action = await daemon.sendRequest("propose", { ref });
  const outcome = await daemon.sendRequest("run", { ref, action });
  const missing = await daemon.sendRequest("source", { ref, candidateId: "c042" }).catch((error) => error.code);
  const summary = await daemon.sendRequest("finish", { ref });
  await settled;
  console.log(JSON.stringify({ outcome, missing, summary, seqs }));
  daemon.dispose();
  socket.destroy();
}

main();
