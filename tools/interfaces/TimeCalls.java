import java.io.File;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import org.preheat.Execution;
import org.preheat.Method;
import org.preheat.Model;
import org.preheat.Options;
import org.preheat.Port;
import org.preheat.Tensor;

/**
 * Prints the microseconds of the quickest batch of calls, for each call: TimeCalls MODEL CALLS BATCHES. The first
 * figure is with new outputs, and the second with bound ones. The inputs have no padding, and so are copied.
 */
public final class TimeCalls {
  private static final long WARM_UP_NANOSECONDS = 400_000_000;

  private static double time(Execution execution, Object[] inputs, int calls, int batches) {
    for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NANOSECONDS; ) execution.forward(inputs);
    long least = Long.MAX_VALUE;
    for (int batch = 0; batch < batches; ++batch) {
      long start = System.nanoTime();
      for (int call = 0; call < calls; ++call) execution.forward(inputs);
      least = Math.min(least, System.nanoTime() - start);
    }
    return least / 1e3 / calls;
  }

  private static Tensor unpadded(Port port) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(port.allocate().getData().remaining());
    return Tensor.wrap(buffer.order(ByteOrder.nativeOrder()), port.getDtype(), port.getShape());
  }

  public static void main(String[] words) {
    int calls = Integer.parseInt(words[1]);
    int batches = Integer.parseInt(words[2]);
    try (Model model = Model.open(new File(words[0]), new Options().threads(1));
        Execution execution = model.newExecution()) {
      Method method = model.getMethod(null);
      Object[] inputs = method.getInputs().stream().map(TimeCalls::unpadded).toArray();
      System.out.println(time(execution, inputs, calls, batches));
      List<Port> outputs = method.getOutputs();
      for (int i = 0; i < outputs.size(); ++i) execution.bindOutput(method.getName(), i, outputs.get(i).allocate());
      System.out.println(time(execution, inputs, calls, batches));
    }
  }
}
