#pragma once

#include <string_view>
#include <utility>

namespace spikefit::server {

// The objects that the API gives, as `key:type`. A type is JSON Schema's, or another shape, or a|b for one of some
// strings. [type] is a list, {type} a map, and a closing ? allows null. A key that ends in ? may be absent.
// tests/e2e/test_http.py holds real answers to these.
inline constexpr std::pair<std::string_view, std::string_view> kShapes[] = {
    {"Capacity",
     "checked:boolean fits:boolean? reason:string? device:cuda|cpu gpu_index:integer? gpu_name:string? "
     "gpu_uuid:string? available_mb:number? total_mb:number? required_mb:number? planned_mb:number? "
     "reserve_mb:number? optimizer_mb:number? activation_mb:number? parameters:integer? vocab_size:integer? "
     "effective_seq_len:integer breakdown:[Part] remedies:[Remedy] processes:[Process] hypothetical:boolean "
     "ranks:integer disk_mb:number?"},
    {"Part", "name:string mb:number"},
    {"Remedy", "field:string value:integer required_mb:number"},
    {"Process", "pid:integer name:string? used_mb:number?"},
    {"Job",
     "job_id:string state:starting|running|completed|failed|cancelled|interrupted request:Request capacity:Capacity "
     "step:integer steps:integer? train_loss:number? validation_loss:number? tokens_per_second:number? "
     "peak_memory_mb:number? model_id:string? error:Failure? phase:string? seconds_left:number? "
     "checkpoint_step:integer? unknown_token_share:number? cancel_requested:boolean resumable:boolean host:string "
     "worker_pid:integer? out:string? created_at:string ended_at:string?"},
    {"Failure", "kind:string message:string"},
    {"Jobs", "jobs:[Job] total:integer limit:integer offset:integer"},
    {"Metrics", "job_id:string layers:[string] steps_per_row:integer more:boolean metrics:[Metric]"},
    {"Metric",
     "step:integer train_loss:number? validation_loss:number? learning_rate:number? gradient_norm:number? "
     "tokens_per_second:number? firing_rates:{number}?"},
    {"Dataset", "dataset_id:string name:string bytes:integer documents:integer preview:string created_at:string"},
    {"Datasets", "datasets:[Dataset]"},
    {"Model",
     "model_id:string job_id:string? name:string? request:Request parameters:integer vocab_size:integer "
     "steps:integer train_loss:number? validation_loss:number? base_model_id:string? bytes:integer created_at:string"},
    {"Models", "models:[Model] total:integer limit:integer offset:integer"},
    {"Generation",
     "model_id:string? prompt:string text:string tokens:integer tokens_per_second:number? seed:integer raster:Raster?"},
    {"Raster", "time_steps:integer tokens:[string] layers:[RasterLayer]"},
    {"RasterLayer", "name:string channels:integer shown:integer firing_rate:number spikes:string"},
    {"Tokenizer", "name:string vocab_size:integer source:string available:boolean"},
    {"Tokenizers", "tokenizers:[Tokenizer]"},
    {"Devices", "default_device:cuda|cpu gpu_found:boolean reason:string? host:Host devices:[Card]"},
    {"Host", "available_mb:number? total_mb:number? threads:integer"},
    {"Card",
     "gpu_index:integer? gpu_name:string? gpu_uuid:string available_mb:number? total_mb:number? reason:string? "
     "processes:[Process] selected:boolean"},
    {"Config",
     "version:string default_device:cuda|cpu gpu_found:boolean defaults:Request presets:{Request} fields:[object] "
     "generation:object limits:{integer}"},
    {"Deleted", "deleted:string"},
    {"Health", "status:string"},
    {"Error", "detail:Detail"},
    {"Detail", "message:string kind:string fields?:{string} capacity?:Capacity request?:Request"},
};

}  // namespace spikefit::server
