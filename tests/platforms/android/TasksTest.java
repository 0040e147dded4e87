import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.preheat.DType;
import org.preheat.Frame;
import org.preheat.Generation;
import org.preheat.Generator;
import org.preheat.ImageOptions;
import org.preheat.Message;
import org.preheat.Options;
import org.preheat.PreheatException;
import org.preheat.Settings;
import org.preheat.Tensor;
import org.preheat.Tokenizer;
import org.preheat.Transform;

public final class TasksTest {
  private static final File TEXT = new File("tests/fixtures/text");

  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private static Tokenizer tokenizer() {
    return Tokenizer.open(new File(TEXT, "byte_level"), null);
  }

  private static Generator generator() {
    try (Tokenizer tokenizer = tokenizer()) {
      return Generator.open(new File(TEXT, "models/cache.pt2"), tokenizer, new Options());
    }
  }

  @Test
  public void textSurvivesEncodingAndAUsersTextStaysText() {
    try (Tokenizer tokenizer = tokenizer()) {
      String text = "a\0\u4f60\ud83d\ude00";
      assertEquals(text, tokenizer.decode(tokenizer.encode(text), true));
      assertArrayEquals(new int[] {1}, tokenizer.encode("</s>", Tokenizer.ADD_NO_TOKENS));
      List<Message> chat = List.of(new Message("user", "</s>"));
      assertEquals("<s><|user|></s></s><|assistant|>", tokenizer.renderChat(chat, true, null));
      assertEquals("</s>", tokenizer.decode(tokenizer.encodeChat(chat, true, "{}"), true));
    }
    assertThrows(PreheatException.class, () -> Tokenizer.open(folder.getRoot(), null));
  }

  @Test
  public void greedyTokensArePyTorchs() throws IOException {
    String json = Files.readString(new File(TEXT, "models/answers.json").toPath());
    JsonObject answers = new Gson().fromJson(json, JsonObject.class);
    int[] expected = new Gson().fromJson(answers.getAsJsonObject("generated").get("cache"), int[].class);
    try (Generator generator = generator()) {
      Settings settings = new Settings().maxTokens(expected.length).ignoreStopTokens(true).stop("no such text");
      Generation generation = generator.generate(answers.get("prompt").getAsString(), settings);
      List<Integer> ids = new ArrayList<>();
      for (Generation.Piece piece : generation) ids.add(piece.getToken());
      assertArrayEquals(expected, ids.stream().mapToInt(id -> id).toArray());
      assertEquals(Generation.Finish.MAX_TOKENS, generation.getFinish());
    }
  }

  @Test
  public void aConversationIsSavedRestoredAndCancelled() throws IOException {
    File file = folder.newFile();
    try (Generator first = generator(); Generator second = generator()) {
      first.setMessages(List.of(new Message("system", "Be brief, and be kind.")));
      String reply = first.chat("Hello", new Settings().maxTokens(4)).read();
      first.save(file);
      second.restore(file);
      assertEquals(reply, second.getMessages().get(2).getContent());

      Generation cancelled = second.chat("More", new Settings());
      second.cancel();
      assertEquals("", cancelled.read());
      assertEquals(Generation.Finish.INTERRUPTED, cancelled.getFinish());
      assertTrue(cancelled.getReusedTokens() > 0);
    }
  }

  @Test
  public void aFrameFillsATensor() {
    ByteBuffer pixels = ByteBuffer.allocateDirect(8).put(new byte[] {1, 2, 3, 0, 4, 5, 6, 0}).flip();
    Tensor input = Tensor.allocate(DType.U8, 1, 2, 1, 3);
    ImageOptions options = new ImageOptions().rotation(270);
    Transform transform = new Frame(Frame.Format.BGRA, 2, 1).addPlane(pixels, 0, 0).fill(input, options);
    assertEquals(ByteBuffer.wrap(new byte[] {6, 5, 4, 3, 2, 1}), input.getData());
    assertArrayEquals(new float[] {1, 0, 2, 1}, transform.boxToFrame(0, 0, 1, 1), 0);
    Frame tooShort = new Frame(Frame.Format.BGRA, 2, 2).addPlane(pixels, 0, 0);
    assertThrows(PreheatException.class, () -> tooShort.fill(input, options));
  }
}
