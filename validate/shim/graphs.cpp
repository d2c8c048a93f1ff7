/* Graphs, once streams.cpp has recorded them. A launch always runs the ready node that was recorded
 * last, so that a missing dependency gives a wrong answer. */
#include "shim.h"

#include <algorithm>
#include <memory>

/* Shared with the launches still queued, which an update or destruction does not affect. */
struct CUgraphExec_st {
    std::shared_ptr<const CUgraph_st> graph;
};

static void run_graph(const CUgraph_st &graph)
{
    const size_t n_nodes = graph.nodes.size();
    std::vector<size_t> n_awaited(n_nodes);
    std::vector<std::vector<size_t>> followers(n_nodes);
    std::set<size_t> ready;
    for (size_t i = 0; i < n_nodes; i++) {
        n_awaited[i] = graph.nodes[i].after.size();
        for (const size_t earlier : graph.nodes[i].after)
            followers[earlier].push_back(i);
        if (n_awaited[i] == 0)
            ready.insert(i);
    }
    while (!ready.empty()) {
        const size_t latest = ready.extract(*ready.rbegin()).value();
        graph.nodes[latest].work();
        for (const size_t follower : followers[latest])
            if (--n_awaited[follower] == 0)
                ready.insert(follower);
    }
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    delete graph;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph,
                                          unsigned long long)
{
    *ready = new CUgraphExec_st{std::make_shared<const CUgraph_st>(*graph)};
    return cudaSuccess;
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t ready, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *)
{
    const auto &older = ready->graph->nodes;
    if (!std::equal(older.begin(), older.end(), graph->nodes.begin(), graph->nodes.end(),
                    [](const auto &a, const auto &b) { return a.after == b.after; }))
        return cudaErrorGraphExecUpdateFailure;
    ready->graph = std::make_shared<const CUgraph_st>(*graph);
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream)
{
    SHIM_LOCK;
    if (shim_is_capturing(stream))
        shim_fault("a graph was launched while another is being recorded");
    shim_check_current(ready->graph->device, "a graph");
    shim_queue(stream, [graph = ready->graph] { run_graph(*graph); });
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t ready)
{
    delete ready;
    return cudaSuccess;
}
