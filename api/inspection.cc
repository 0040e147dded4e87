#include "api/inspection.h"

#include "api/handles.h"
#include "prepare/graph/print.h"

namespace preheat {

Expected<std::string> GraphText(preheat_model* model, const char* method) {
  PREHEAT_ASSIGN(const size_t index, model->model->FindMethod(method));
  PREHEAT_ASSIGN(const std::unique_ptr<Graph> graph, model->model->GraphAfterPasses(index));
  return Print(*graph, graph->methods[index]);
}

bool IsSavedPlan(const preheat_model* model) { return model->model->is_saved_plan(); }

}  // namespace preheat
