// Preloaded into the tests' workers and into all that Pulumi starts for them. V8 optimizes a function after some 3,000
// calls, which seldom pays in a process that lives for seconds, and takes a quarter of its CPU time.
require("node:v8").setFlagsFromString("--invocation-count-for-turbofan=40000");
