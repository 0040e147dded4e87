import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Map;
import org.junit.Test;
import org.preheat.DType;
import org.preheat.Execution;
import org.preheat.Model;
import org.preheat.Options;
import org.preheat.Outputs;
import org.preheat.PreheatException.Status;
import org.preheat.Tensor;

public class ExecutionTest {
  @Test
  public void staysUsableAfterBadInputs() throws IOException {
    Case given = new Case("basic/mlp");
    try (Model model = given.open(); Execution execution = model.newExecution()) {
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "input 0", () -> execution.forward(Tensor.allocate(DType.I8, 5)));
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "but got 0", () -> execution.forward());
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "None", () -> execution.forward((Object[]) null));
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "\ud83d\udd25", () -> execution.forward("\ud83d\udd25"));
      long[] manyAxes = new long[100];
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "rank 100", () -> execution.forward(Tensor.allocate(DType.F32, manyAxes)));
      Object[] manyInputs = new Object[1000];
      Arrays.fill(manyInputs, given.input(0));
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "but got 1000", () -> execution.forward(manyInputs));
      assertThrows(IllegalArgumentException.class, () -> execution.forward((Object) new float[1]));
      given.check(execution, 0);
    }
  }

  @Test
  public void takesInputsByName() throws IOException {
    Case given = new Case("../pt2/programs/named_ports");
    Object[] inputs = given.calls.get(0).inputs();
    try (Model model = given.open(); Execution execution = model.newExecution()) {
      Outputs outputs = execution.runNamed(null, Map.of("shift", inputs[1], "image", inputs[0]));
      given.checkOutputs(0, outputs);
      assertEquals(Arrays.asList("scores", "peak"), outputs.getNames());
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "'mask'", () -> execution.runNamed(null, Map.of("mask", inputs[1])));
    }
  }

  @Test
  public void takesAndGivesScalars() throws IOException {
    Case given = new Case("basic/scalar_inputs_and_outputs");
    try (Model model = given.open(); Execution execution = model.newExecution()) {
      Outputs outputs = execution.forward(given.input(0), 3, 0.75f, true);
      assertEquals(4, outputs.getLong(1));
      assertEquals(1.5, outputs.getDouble(2), 0);
      assertFalse(outputs.getBoolean(3));
      assertThrows(ClassCastException.class, () -> outputs.getTensor(1));
    }
  }

  @Test
  public void readsBuffersThatAreMisalignedUnpaddedAndReadOnly() throws IOException {
    Case given = new Case("basic/mlp");
    byte[] bytes = given.input(0).toByteArray();
    ByteBuffer buffer = ByteBuffer.allocateDirect(bytes.length + 1).put(1, bytes).position(1).asReadOnlyBuffer();
    Tensor input = Tensor.wrap(buffer.order(ByteOrder.nativeOrder()), DType.F32, given.input(0).getShape());
    try (Model model = given.open(); Execution execution = model.newExecution()) {
      given.checkOutputs(0, execution.forward(input));
      assertThrows(IllegalArgumentException.class, () -> execution.bindOutput("forward", 0, input));
    }
  }

  @Test
  public void writesABoundOutputInPlace() throws IOException {
    for (String name : new String[] {"basic/mlp", "dynamic/batch", "layout/channels_last_cnn"}) {
      Case given = new Case(name);
      try (Model model = Model.open(given.file, new Options().threads(2)); Execution execution = model.newExecution()) {
        Tensor bound = model.getMethod("forward").getOutputs().get(0).allocate();
        execution.bindOutput("forward", 0, bound);
        for (int call = 0; call < given.calls.size(); ++call) {
          Outputs outputs = execution.forward(given.input(call));
          given.checkOutputs(call, outputs);
          bound.getData().putFloat(-123);
          assertEquals(-123, outputs.getTensor(0).getData().getFloat(), 0);
        }
        byte[] before = bound.toByteArray();
        execution.bindOutput("forward", 0, null);
        given.check(execution, 0);
        assertArrayEquals(before, bound.toByteArray());
        ModelTest.assertFails(Status.OUT_OF_MEMORY, "needs", () -> execution.bindOutput("forward", 0, Tensor.allocate(DType.F32, 1)));
        ModelTest.assertFails(Status.INVALID_ARGUMENT, "no output", () -> execution.bindOutput("forward", -1, bound));
      }
    }
  }

  @Test
  public void stateIsResetSavedAndRestored() throws IOException {
    Case given = new Case("state/running_mean");
    byte[] snapshot;
    try (Model model = given.open(); Execution execution = model.newExecution()) {
      execution.makeReady(null);
      given.check(execution, 0);
      assertFalse(execution.fellBack());
      execution.resetState();
      given.check(execution, 0);
      execution.releaseArena();
      given.check(execution, 1);
      snapshot = execution.snapshotState();
    }
    try (Model model = given.open(); Execution execution = model.newExecution()) {
      execution.restoreState(snapshot);
      given.check(execution, 2);
      snapshot[snapshot.length - 1] ^= 1;
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "snapshot", () -> execution.restoreState(snapshot));
      ModelTest.assertFails(Status.INVALID_ARGUMENT, "snapshot", () -> execution.restoreState(new byte[0]));
      given.check(execution, 3);
    }
  }
}
