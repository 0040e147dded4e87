import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Map;
import java.util.Set;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.preheat.DType;
import org.preheat.Execution;
import org.preheat.Model;
import org.preheat.Options;
import org.preheat.Port;
import org.preheat.PreheatException.Status;
import org.preheat.Tensor;

/** The model ends in a Linear(30, 7) named head. With a weight of zeros, each of its two rows is the bias. */
public class SlotsTest {
  private static final float[] BIAS = {1, 2, 3, 4, 5, 6, 7};

  @Rule public final TemporaryFolder scratch = new TemporaryFolder();
  private final Case given = new Case("external/one_data_file");

  public SlotsTest() throws IOException {}

  private Options withoutWeight() {
    return given.options().replaceSlot("head.weight", Tensor.allocate(DType.F32, 7, 30));
  }

  private void assertGivesTheBias(Model opened) {
    try (Model model = opened; Execution execution = model.newExecution()) {
      float[] rows = execution.forward(given.input(0)).getTensor(0).toFloatArray();
      assertArrayEquals(new float[] {1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6, 7}, rows, 0);
    }
  }

  @Test
  public void comeFromPartsOfOneFileLikeTheirDataFile() throws Exception {
    byte[] data = Files.readAllBytes(given.file.getParentFile().listFiles((folder, name) -> name.endsWith(".ptd"))[0].toPath());
    byte[] header = "{\"head.bias\":{\"dtype\":\"F32\",\"shape\":[7],\"data_offsets\":[0,28]}}".getBytes();
    ByteBuffer contents = ByteBuffer.allocate(4 + data.length + 8 + header.length + 28).order(ByteOrder.LITTLE_ENDIAN);
    contents.putInt(0).put(data).putLong(header.length).put(header).asFloatBuffer().put(BIAS);
    File apk = Files.write(scratch.newFile().toPath(), contents.array()).toFile();
    Model model;
    try (FileInputStream in = new FileInputStream(apk)) {
      int descriptor = ModelTest.numberOf(in);
      Options options = new Options().replaceSlot("head.weight", Tensor.allocate(DType.F32, 7, 30));
      options.addDataFile(descriptor, 4, data.length).addSlotFile(descriptor, 4 + data.length, -1);
      model = Model.open(given.file, options);
    }
    assertGivesTheBias(model);
  }

  @Test
  public void areListedWithTheirTypes() {
    try (Model model = given.open()) {
      Map<String, Port> slots = model.getSlots();
      assertEquals(Set.of("conv.weight", "conv.bias", "norm.weight", "norm.bias", "head.weight", "head.bias"), slots.keySet());
      assertEquals("F32[7, 30]", slots.get("head.weight").toString());
      assertEquals(Map.of(), model.getExtraFiles());
    }
  }

  @Test
  public void areReplacedByCopiesOfTensors() {
    Tensor bias = Tensor.of(BIAS, 7);
    Model model = Model.open(given.file, withoutWeight().replaceSlot("head.bias", bias));
    bias.getData().putFloat(-1);
    assertGivesTheBias(model);
  }

  @Test
  public void areReplacedFromSafetensors() throws IOException {
    byte[] header = "{\"head.bias\":{\"dtype\":\"F32\",\"shape\":[7],\"data_offsets\":[0,28]}}".getBytes(StandardCharsets.UTF_8);
    ByteBuffer contents = ByteBuffer.allocate(8 + header.length + 28).order(ByteOrder.LITTLE_ENDIAN);
    contents.putLong(header.length).put(header).asFloatBuffer().put(BIAS);
    File file = Files.write(scratch.newFile().toPath(), contents.array()).toFile();
    assertGivesTheBias(Model.open(given.file, withoutWeight().addSlotFile(file)));
  }

  @Test
  public void anUnknownNameOrAWrongShapeIsNamed() {
    for (String name : new String[] {"tail.bias", "head.weight"}) {
      Options options = given.options().replaceSlot(name, Tensor.of(BIAS, 7));
      ModelTest.assertFails(Status.INVALID_ARGUMENT, name, () -> Model.open(given.file, options));
    }
  }
}
