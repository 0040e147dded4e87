#include "api/inspection.h"

#include "api/handles.h"

namespace preheat {

Expected<std::string> GraphText(preheat_model* model, const char* method) {
  PREHEAT_ASSIGN(const size_t index, model->model->FindMethod(method));
  return model->model->GraphText(index);
}

Expected<ArenaUse> ArenaUseOf(preheat_model* model, const char* method) {
  PREHEAT_ASSIGN(const size_t index, model->model->FindMethod(method));
  PREHEAT_ASSIGN(const Model::Prepared prepared, model->model->Prepare(index, std::nullopt));
  return ArenaUse::Of(prepared.plan->unmigrated(), MethodCode(*prepared.entry->unmigrated_code));
}

Expected<std::optional<PrecisionReport>> PrecisionReportOf(preheat_model* model, const char* method) {
  PREHEAT_ASSIGN(const size_t index, model->model->FindMethod(method));
  PREHEAT_ASSIGN(const Model::Prepared prepared, model->model->Prepare(index, std::nullopt));
  const plan::PrecisionReport* stored = prepared.entry->precision;
  if (stored == nullptr) return std::optional<PrecisionReport>();
  PrecisionReport report{stored->min_db(), stored->measured_db(), stored->predicted_gain(), {}};
  for (const plan::LayerReport* layer : *stored->layers()) {
    report.layers.push_back(
        {layer->kind()->str(), layer->origin()->str(), layer->weight_shape()->str(), layer->precision()->str()});
  }
  return std::optional(std::move(report));
}

Expected<SlowNodes> SlowNodesOf(preheat_model* model, const char* method) {
  PREHEAT_ASSIGN(const size_t index, model->model->FindMethod(method));
  PREHEAT_ASSIGN(const Model::Prepared prepared, model->model->Prepare(index, std::nullopt));
  return SlowNodes::Of(prepared.plan->unmigrated(), MethodCode(*prepared.entry->unmigrated_code));
}

int ThreadsOf(const preheat_model* model) { return model->model->threads(); }

bool IsSavedPlan(const preheat_model* model) { return model->model->is_saved_plan(); }

}  // namespace preheat
