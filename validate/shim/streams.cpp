/* Streams, events and the recording of graphs. Work only runs when something waits for it. */
#include "shim.h"

#include "common/timers.h"

#include <algorithm>
#include <deque>
#include <memory>

/* Shared with the events that mark a place in it, which may outlive the stream. */
struct work_queue {
    std::deque<std::function<void()>> waiting;
    size_t n_done = 0;

    size_t n_queued() const
    {
        return n_done + waiting.size();
    }

    void run_until(size_t mark)
    {
        while (n_done < mark) {
            const std::function<void()> work = std::move(waiting.front());
            waiting.pop_front();
            n_done++;
            const shim_device_access access;
            work();
        }
    }
};

/* A place in a graph that is being recorded: the nodes that further work has to follow. */
struct capture_point {
    std::shared_ptr<CUgraph_st> graph;
    std::set<size_t> after;
};

struct CUstream_st {
    int device;
    std::shared_ptr<work_queue> queue;
    capture_point capture;
};

struct CUevent_st {
    int device;
    std::shared_ptr<work_queue> queue; /* none until recorded */
    size_t mark;
    bool timed;
    std::shared_ptr<double> time;
    capture_point capture;

    void complete() const
    {
        if (queue)
            queue->run_until(mark);
    }
};

static std::set<cudaStream_t> streams;
static thread_local std::set<cudaStream_t> capture_origins;

static work_queue &queue_of(cudaStream_t stream)
{
    if (!streams.count(stream))
        shim_fault("%s stream was used", stream ? "a destroyed" : "the default");
    return *stream->queue;
}

void shim_queue(cudaStream_t stream, std::function<void()> work)
{
    work_queue &queue = queue_of(stream);
    shim_check_current(stream->device, "a stream");
    capture_point &capture = stream->capture;
    if (capture.graph) {
        capture.graph->nodes.push_back({std::move(work), capture.after});
        capture.after = {capture.graph->nodes.size() - 1};
    } else
        queue.waiting.push_back(std::move(work));
}

bool shim_is_capturing(cudaStream_t stream)
{
    queue_of(stream);
    return stream->capture.graph != nullptr;
}

void shim_forbid_in_capture(const char *what)
{
    if (!capture_origins.empty())
        shim_fault("%s is not allowed while a graph is being recorded", what);
}

void shim_finish_all_streams()
{
    for (cudaStream_t stream : streams)
        stream->queue->run_until(stream->queue->n_queued());
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned)
{
    SHIM_LOCK;
    *stream = new CUstream_st{shim_current_device(), std::make_shared<work_queue>(), {}};
    streams.insert(*stream);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = 0;
    *greatest = -5;
    return cudaSuccess;
}

/* A priority promises no order. */
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int)
{
    return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    SHIM_LOCK;
    cudaStreamSynchronize(stream);
    streams.erase(stream);
    delete stream;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    SHIM_LOCK;
    work_queue &queue = queue_of(stream);
    shim_forbid_in_capture("a wait");
    queue.run_until(queue.n_queued());
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned)
{
    SHIM_LOCK;
    const capture_point &from = event->capture;
    if (!from.graph) {
        if (shim_is_capturing(stream) && event->queue)
            shim_fault("a graph waits for an event that was recorded outside it");
        queue_of(stream).waiting.emplace_back([as_recorded = *event] { as_recorded.complete(); });
        return cudaSuccess;
    }
    const bool still_recorded = std::any_of(streams.begin(), streams.end(), [&](cudaStream_t each) {
        return each->capture.graph == from.graph;
    });
    if (!still_recorded || (shim_is_capturing(stream) && stream->capture.graph != from.graph))
        shim_fault("an event that was recorded in a graph is used outside it");
    stream->capture.graph = from.graph;
    stream->capture.after.insert(from.after.begin(), from.after.end());
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    const bool timed = !(flags & cudaEventDisableTiming);
    *event = new CUevent_st{shim_current_device(), nullptr, 0, timed, nullptr, {}};
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    SHIM_LOCK;
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    SHIM_LOCK;
    if (!shim_is_capturing(stream) && event->timed) {
        event->time = std::make_shared<double>(NAN);
        stream->queue->waiting.emplace_back([time = event->time] { *time = tc_now(); });
    }
    event->capture = stream->capture;
    event->mark = stream->queue->n_queued();
    event->queue = stream->queue;
    if (event->device != stream->device)
        shim_fault("an event was recorded on a stream of another device");
    return cudaSuccess;
}

static void check_host_use(cudaEvent_t event)
{
    shim_forbid_in_capture("a wait");
    if (event->capture.graph)
        shim_fault("an event that was recorded in a graph is used outside it");
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    SHIM_LOCK;
    check_host_use(event);
    event->complete();
    return cudaSuccess;
}

/* Each question lets one piece of work run, so that polling ends. */
cudaError_t cudaEventQuery(cudaEvent_t event)
{
    SHIM_LOCK;
    check_host_use(event);
    if (!event->queue || event->queue->n_done >= event->mark)
        return cudaSuccess;
    event->queue->run_until(event->queue->n_done + 1);
    return cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t from, cudaEvent_t to)
{
    SHIM_LOCK;
    for (cudaEvent_t event : {from, to}) {
        check_host_use(event);
        if (!event->time || isnan(*event->time))
            shim_fault("the time of an event was read that is untimed or not yet reached");
    }
    *milliseconds = (float)(1e3 * (*to->time - *from->time));
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode)
{
    SHIM_LOCK;
    if (shim_is_capturing(stream))
        shim_fault("a graph was begun on a stream that is already recording one");
    stream->capture.graph = std::make_shared<CUgraph_st>(CUgraph_st{stream->device, {}});
    capture_origins.insert(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    SHIM_LOCK;
    if (!capture_origins.erase(stream))
        shim_fault("a graph was ended on another stream or thread than it began on");
    const std::shared_ptr<CUgraph_st> recorded = stream->capture.graph;
    std::set<size_t> followed = stream->capture.after;
    for (const CUgraph_st::node &node : recorded->nodes)
        followed.insert(node.after.begin(), node.after.end());
    if (followed.size() < recorded->nodes.size())
        shim_fault("a graph ends with work on a stream that has not been joined");
    for (cudaStream_t each : streams)
        if (each->capture.graph == recorded)
            each->capture = {};
    *graph = new CUgraph_st(std::move(*recorded));
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *status)
{
    SHIM_LOCK;
    *status =
        shim_is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}
