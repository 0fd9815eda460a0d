<?php

namespace App\Http\Controllers;

use App\Models\Product;
use Illuminate\Support\Facades\Http;

// Each method has a fault, and with $cured does what rbt-report advises for it.
class CureController
{
    private static $classMap;

    public function show($fault, $state)
    {
        $this->$fault($state === 'cured');
        return view('products.show', ['product' => Product::findOrFail(1)]);
    }

    private function lazy(bool $cured)
    {
        $products = $cured ? Product::with('reviews') : Product::query();
        foreach ($products->limit(40)->get() as $product) {
            $product->reviews->count(); // fault: lazy
        }
    }

    private function rates(bool $cured)
    {
        foreach ($cured ? ['all'] : range(1, 6) as $currency) {
            Http::get(getenv('SHOP_REMOTE') . "/rates/$currency?ms=10"); // fault: rates
        }
    }

    private function cart(bool $cured)
    {
        session_start(['read_and_close' => $cured]); // fault: cart
        usleep(40000);
    }

    private function logos(bool $cured)
    {
        for ($n = 0; $n < ($cured ? 1 : 20000); $n++) {
            file_exists(__DIR__ . '/logos/shop.png'); // fault: logos
        }
    }

    private function cycles(bool $cured)
    {
        if ($cured) {
            gc_disable();
        }
        $all = new \stdClass();
        for ($n = 0; $n < 150000; $n++) {
            $all->items[] = $item = new \ArrayObject([$all]); // fault: cycles
        }
        gc_enable();
    }

    private function plugins(bool $cured)
    {
        self::$classMap = $cured ? [] : null;
        spl_autoload_register([self::class, 'autoload']);
        for ($n = 0; $n < 300; $n++) {
            class_exists("Plugin$n");
        }
    }

    // As Composer's does: it searches its folders, unless its map is authoritative.
    public static function autoload(string $class)
    {
        for ($n = 0; $n < 60 && self::$classMap === null; $n++) {
            is_file(__DIR__ . "/plugins/$n/$class.php"); // fault: plugins
        }
    }
}
