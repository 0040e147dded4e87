import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.List;
import org.junit.Rule;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.TemporaryFolder;
import org.preheat.Method;
import org.preheat.Model;
import org.preheat.Options;
import org.preheat.PlanInfo;
import org.preheat.Port;
import org.preheat.PreheatException;
import org.preheat.PreheatException.Status;

public class ModelTest {
  /** With a character that JNI's modified UTF-8 would spell differently. */
  private static final String NAME = "mod\u00e8le \ud83d\udd25";

  @Rule public final TemporaryFolder scratch = new TemporaryFolder();
  private final Case mlp = new Case("basic/mlp");

  public ModelTest() throws IOException {}

  static void assertFails(Status status, String words, ThrowingRunnable body) {
    PreheatException failure = assertThrows(PreheatException.class, body);
    assertEquals(failure.getMessage(), status, failure.getStatus());
    assertTrue(failure.getMessage(), failure.getMessage().contains(words));
  }

  /** What ParcelFileDescriptor.getFd gives on Android. */
  static int numberOf(FileInputStream stream) throws Exception {
    Field number = FileDescriptor.class.getDeclaredField("fd");
    number.setAccessible(true);
    return number.getInt(stream.getFD());
  }

  @Test
  public void opensPartOfAFileAndThenFindsItInTheCache() throws Exception {
    byte[] contents = Files.readAllBytes(mlp.file.toPath());
    for (int offset : new int[] {0, 1, 4, 4096, 16384 + 64}) {
      // Each copy has a cache of its own, since equal contents would find each other's Plan.
      Options options = new Options().cacheDir(new File(scratch.getRoot(), NAME + offset));
      File apk = scratch.newFile();
      try (FileOutputStream out = new FileOutputStream(apk)) {
        for (byte[] part : List.of(new byte[offset], contents, new byte[999])) out.write(part);
      }
      for (PlanInfo.Cache expected : List.of(PlanInfo.Cache.MISS, PlanInfo.Cache.HIT)) {
        Model opened;
        try (FileInputStream in = new FileInputStream(apk)) {
          opened = Model.open(numberOf(in), offset, contents.length, options);
        }
        try (Model model = opened) {
          PlanInfo info = model.prepare(null);
          assertEquals(info.getCacheNote(), expected, info.getCache());
          mlp.checkAll(model);
        }
      }
    }
    assertTrue(new File(scratch.getRoot(), NAME + 0).isDirectory());
  }

  @Test
  public void anUnknownLengthMeansTheRest() throws Exception {
    try (FileInputStream in = new FileInputStream(mlp.file); Model model = Model.open(numberOf(in), 0, -1)) {
      mlp.checkAll(model);
    }
  }

  @Test
  public void opensABufferFromItsPosition() throws IOException {
    byte[] contents = Files.readAllBytes(mlp.file.toPath());
    try (Model model = Model.open(ByteBuffer.allocateDirect(contents.length + 3).put(3, contents).position(3))) {
      mlp.checkAll(model);
    }
    assertThrows(IllegalArgumentException.class, () -> Model.open(ByteBuffer.wrap(contents)));
  }

  @Test
  public void aSavedPlanNeedsNoOtherFile() throws IOException {
    Case given = new Case("external/one_data_file");
    File plan = new File(scratch.getRoot(), NAME);
    try (Model model = given.open()) {
      model.savePlan(plan);
    }
    assertTrue(plan.isFile());
    try (Model model = Model.open(plan)) {
      given.checkAll(model);
    }
  }

  @Test
  public void failuresCarryTheirStatusAndWholeMessage() throws IOException {
    File file = new File(scratch.getRoot(), NAME);
    assertFails(Status.IO_ERROR, NAME, () -> Model.open(file));
    Files.writeString(file.toPath(), "<html>Not found</html>");
    assertFails(Status.INVALID_MODEL, "HTML", () -> Model.open(file));
    assertFails(Status.IO_ERROR, "descriptor -1", () -> Model.open(-1, 0, 0));
    assertFails(Status.INVALID_ARGUMENT, "threads", () -> Model.open(mlp.file, new Options().threads(-1)));
    assertThrows(IllegalArgumentException.class, () -> Model.open(new File(mlp.file + "\0.txt")));
    assertThrows(IllegalArgumentException.class, () -> Model.open(0, -1, 0));
    assertThrows(NullPointerException.class, () -> Model.open(mlp.file, null));
    try (Model model = mlp.open()) {
      assertFails(Status.INVALID_ARGUMENT, NAME, () -> model.getMethod(NAME));
    }
  }

  @Test
  public void describesItsMethodsEvenOnceClosed() throws IOException {
    Case given = new Case("basic/scalar_inputs_and_outputs");
    List<Method> methods;
    try (Model model = given.open()) {
      methods = model.getMethods();
    }
    assertEquals(List.of("forward"), methods.stream().map(Method::getName).toList());
    List<Port> inputs = methods.get(0).getInputs();
    assertArrayEquals(given.input(0).getShape(), inputs.get(0).getShape());
    assertEquals(given.input(0).getDtype(), inputs.get(0).getDtype());
    assertEquals(List.of(3L, 0.75, true), inputs.stream().skip(1).map(Port::getFixedValue).toList());
    assertTrue(Model.version().matches("\\d+\\.\\d+\\.\\d+"));
  }

  @Test
  public void aLowerBoundShrinksTheArena() throws IOException {
    Case given = new Case("dynamic/batch");
    try (Model whole = given.open(); Model small = Model.open(given.file, new Options().addBound(null, 0, 0, 1))) {
      Port input = small.getMethod(null).getInputs().get(0);
      assertTrue(input.isDynamic());
      assertEquals(1, input.getShape()[0]);
      assertTrue(small.prepare(null).getArenaBytes() < whole.prepare(null).getArenaBytes());
    }
  }
}
